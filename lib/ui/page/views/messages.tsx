/** What people and reviewers have told a Work. @module */
import type { VNode } from "preact";
import type { MessageView } from "../../../protocol/types/mod.ts";
import { Ago, WorkLink } from "../parts.tsx";

export function Messages({ messages }: { messages: MessageView[] }): VNode {
  return (
    <>
      {messages.map(({ text, by, claim_id, at }) => (
        <blockquote>
          <p>{text}</p>
          <small>
            {claim_id
              ? (
                <>
                  the reviewer <WorkLink id={by} />
                </>
              )
              : by}, <Ago at={at} />
          </small>
        </blockquote>
      ))}
    </>
  );
}
