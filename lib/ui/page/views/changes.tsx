/** What a Work or one Claim changed in the code: a list of files, each read when it is unfolded. @module */
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Diff } from "../../../api/replies.ts";
import { count, plural, startOf } from "../kit/format.ts";
import { oid, tag } from "../kit/inline.tsx";
import { awaited, LinkButton } from "../kit/parts.tsx";
import { useLoad, useReply } from "../kit/scene.ts";
import { type PatchLine, patchLines } from "./patch.ts";
import { TAGS, tally } from "./result.tsx";

/** With no Claim, it is all that the Work changed. */
interface Scope {
  id: string;
  claim?: string;
}

type ChangedFile = Diff["files"][number];

const PAGE_FILES = 50;
const PAGE_LINES = 400;
const MAX_SHOWN_COMMITS = 10;
const MAX_UNFOLDED_FILES = 4;
const MAX_LINE_CHARS = 2_000;

/** A new `pin` tells that the change has grown. */
export function Changes({ pin, ...scope }: Scope & { pin?: string }): VNode {
  const loaded = useLoad((get) => get("diff", scope), [scope.id, scope.claim, pin], "once");
  return awaited(loaded, (diff) => <Summary key={diff.to} diff={diff} scope={scope} />);
}

function Summary({ diff, scope }: { diff: Diff; scope: Scope }): VNode {
  const { commits, total_commits, files, total_files, delivered, resolutions } = diff;
  const [shown, paging] = usePages(files, PAGE_FILES, "files");
  const listed = commits.slice(0, MAX_SHOWN_COMMITS);
  const unlisted = total_commits - listed.length;
  const unfolded = files.length <= MAX_UNFOLDED_FILES;
  if (diff.to === undefined) {
    return <p class="absent">Nothing was delivered, and this clone has kept no commits of it.</p>;
  }
  return (
    <figure class="changes panel">
      <figcaption>
        {!delivered && tag("not delivered", "waiting")}
        {plural(total_commits, "commit")} · {plural(total_files, "file")}
        {tally(diff.added, diff.deleted)}
      </figcaption>
      <ul class="commits">
        {listed.map(({ commit, subject }) => <li>{oid(commit)} {subject}</li>)}
        {unlisted > 0 && <li class="soft">and {count(unlisted)} more</li>}
      </ul>
      {shown.map((file) => <File key={file.path} file={file} scope={scope} unfolded={unfolded} />)}
      {paging}
      {diff.truncated && <p class="paging">Some files are not listed. Git shows them all.</p>}
      {resolutions && (
        <details class="file" open>
          <summary>
            How it resolved a merge <small>against Git's own, with its conflicts</small>
          </summary>
          <Patch {...resolutions} />
        </details>
      )}
    </figure>
  );
}

function File(
  { file, scope, unfolded }: { file: ChangedFile; scope: Scope; unfolded: boolean },
): VNode {
  const { path, old_path, status, added, deleted = 0 } = file;
  const [open, setOpen] = useState(unfolded);
  const size = added === undefined ? "binary" : tally(added, deleted);
  return (
    <details class="file" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{old_path && `${old_path} → `}{path}</code>{" "}
        <small>{status !== "modified" && status} {size}</small>
      </summary>
      {open && <FilePatch path={path} {...scope} />}
    </details>
  );
}

function FilePatch({ id, claim, path }: Scope & { path: string }): VNode {
  const loaded = useReply("diff", { id, claim, path }, "once");
  return awaited(loaded, ({ files }) => <Patch {...files.find((file) => file.path === path)} />);
}

function Patch({ patch = "", cut }: { patch?: string; cut?: boolean }): VNode {
  const lines = useMemo(() => patchLines(patch), [patch]);
  const [shown, paging] = usePages(lines, PAGE_LINES, "lines");
  return (
    <div class="patch">
      {shown.map(patchLine)}
      {paging}
      {cut && <p class="paging">The patch is too long to show whole. Git has the rest.</p>}
    </div>
  );
}

function patchLine({ kind, number, text, crlf }: PatchLine): VNode {
  const Tag = TAGS[kind];
  const rest = text.length - MAX_LINE_CHARS;
  return (
    <Tag class={`line ${kind === "note" ? "hunk" : ""}`} data-number={number}>
      {startOf(text, MAX_LINE_CHARS)}
      {crlf && <small title="This line ends with CR LF">␍</small>}
      {rest > 0 && tag(`and ${plural(rest, "more character")}`)}
    </Tag>
  );
}

/** One page of a long list, and the controls that turn it. */
function usePages<Item>(all: Item[], length: number, noun: string): [Item[], VNode | false] {
  const [start, setStart] = useState(0);
  const end = Math.min(all.length, start + length);
  const turn = (label: string, to: number): VNode => (
    <LinkButton
      onClick={(event) => {
        event.currentTarget.parentElement!.parentElement!.scrollIntoView({ block: "start" });
        setStart(to);
      }}
    >
      {label}
    </LinkButton>
  );
  const paging = all.length > length && (
    <p class="paging">
      {noun} {count(start + 1)} – {count(end)} of {count(all.length)}{" "}
      {start > 0 && [turn("First", 0), turn("Previous", start - length)]}
      {end < all.length &&
        [turn("Next", end), turn("Last", Math.floor((all.length - 1) / length) * length)]}
    </p>
  );
  return [all.slice(start, end), paging];
}
