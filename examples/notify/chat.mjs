// Posts a notice to a chat's incoming webhook, in the form that Slack takes.
import process from "node:process";
import { json } from "node:stream/consumers";

const { type, message, next } = await json(process.stdin);
// A notice can quote an agent. As plain text, its words can neither mention people nor hide a link.
const text = { type: "plain_text", text: `${message}\n${next}`, emoji: false };
const response = await fetch(process.env.CHAT_WEBHOOK_URL, {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ text: `Reprise: ${type}`, blocks: [{ type: "section", text }] }),
});
if (!response.ok) {
  console.error(`the webhook answered ${response.status}`);
  process.exit(1);
}
