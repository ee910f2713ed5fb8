/**
 * What Reprise knows of how each ecosystem keeps its tests. All of it applies to every repository,
 * since many hold several. Globs match at any depth.
 *
 * @module
 */

/** A file that lists dependencies, and so counts only in part. Entries are dotted paths. */
export interface Manifest {
  file: string;
  format: "json" | "toml" | "ini";
  /** The entry that holds commands by name. */
  scripts?: string;
  /** The entries that are settings of a test runner. */
  settings: string[];
  /** Lists of what is tested. A new member may be needed to build, so only a loss counts. */
  members?: string[];
  /** Where each dependency comes from. */
  sources?: string[];
}

/** How tests are written in one language. Patterns are matched on code without its comments. */
export interface Language {
  files: RegExp;
  /** Matches each string in its first group, and each comment outside it. */
  lexer: RegExp;
  /** The paths in which a runner looks for tests by default. */
  discovered: RegExp;
  /** The start of a test, with its attributes. The first group that matches is its name. */
  test: RegExp;
  assertion: RegExp;
  /** Within a test: it is not run, or its failure is expected. */
  skip: RegExp;
  /** Outside any test: the file's tests, or a group of them, are not run. */
  skipAll: RegExp;
  /** Anywhere, even in a new file: other tests are not run, or cannot fail. */
  disarm: RegExp;
  /** The start of what makes the tests under it run. */
  suite?: RegExp;
  /** Whether a test replaces an earlier one of the same name and suite. */
  redefines?: true;
  /** The start of an item of test code in a file of other code. */
  inline?: RegExp;
}

const JS = "{js,cjs,mjs,jsx,ts,cts,mts,tsx}";

/** Tests, with their helpers, data and snapshots. */
export const TESTS: string[] = [
  "{test,tests,spec,e2e,testdata,test-data,test_data,fixtures,snapshots}{,/**}",
  "test{,-,_}{helper,helpers,util,utils,support}{.*,/**}",
  "*.{snap,snapshot,golden}",
  "__{tests,mocks,fixtures,snapshots}__/**",
  "tap-snapshots/**",
  `{*[._-]test,*[._-]spec,*.test-d,test,tests,test-*,setupTests}.${JS}`,
  `{jest,vitest,test}[.-]setup.${JS}`,
  "{test_*,*_test,test,tests,conftest}.py",
  "*_test.go",
  "{test,tests,*_test,*_tests}.rs",
];

/** The settings of test runners and package managers. */
export const SETTINGS: string[] = [
  "{.npmrc,.yarnrc,.yarnrc.yml,.pnpmfile.cjs,bunfig.toml,node.config.json}",
  "{.mocharc,.taprc,.c8rc,.nycrc}{,.*}",
  "{jest,vitest,ava,playwright,cypress,nyc}.{config,workspace}.*",
  "{karma.conf.*,mocha.opts,jasmine.json}",
  "{,.}pytest.{ini,toml}",
  "{tox.ini,.coveragerc,noxfile.py}",
  ".cargo/config{,.toml}",
  ".config/nextest.toml",
];

/** The settings of other tools, which count only if the check's command runs that tool. */
export const TOOL_SETTINGS: Record<string, string[]> = {
  vitest: ["vite.config.*"],
  eslint: ["eslint.config.*", ".eslintrc{,.*}", ".eslintignore"],
  biome: ["biome.json{,c}"],
  turbo: ["turbo.json"],
  mypy: ["{,.}mypy.ini"],
  ruff: ["{,.}ruff.toml"],
  flake8: [".flake8"],
  "golangci-lint": [".golangci.*"],
};

/** Files that would be loaded before a runner, or in its place. */
export const STAND_INS: string[] = [
  "node_modules/.bin/*",
  "{site,user}customize.py",
  "{pytest,unittest}{.py,/__main__.py}",
  ".venv/**",
];

/** Files that hide the tests beside them by being there. An edit of one may be a new dependency. */
export const BOUNDARIES: string[] = ["*/go.mod", "go.work"];

/** The manifests of the ecosystems that `init` knows. */
export const MANIFESTS: Manifest[] = [{
  file: "package.json",
  format: "json",
  scripts: "scripts",
  settings: ["jest", "mocha", "ava", "tap", "c8", "nyc", "config"],
  members: ["workspaces"],
  sources: ["dependencies", "devDependencies", "overrides", "resolutions", "pnpm.overrides"],
}, {
  file: "deno.json{,c}",
  format: "json",
  scripts: "tasks",
  settings: ["test", "exclude"],
  members: ["workspace"],
  sources: ["imports"],
}, {
  file: "pyproject.toml",
  format: "toml",
  settings: ["tool.pytest", "tool.coverage", "tool.tox", "project.entry-points.pytest11"],
}, {
  file: "setup.cfg",
  format: "ini",
  settings: ["tool:pytest"],
}, {
  file: "Cargo.toml",
  format: "toml",
  settings: [
    ...["test", "package.autotests", "lib.test", "lib.doctest", "lib.harness"],
    ...["profile.test", "workspace.default-members"],
  ],
  members: ["workspace.members", "features.default"],
}];

// A string need not be closed, or a file of opening quotes would be searched to its end from each.
const QUOTED = String.raw`"(?:\\.|[^"\\\n])*"?`;
const SINGLE_QUOTED = String.raw`'(?:\\.|[^'\\\n])*'?`;
const BLOCK_COMMENT = String.raw`/\*[^]*?(?:\*/|$)`;
const TRIPLE_QUOTED = String.raw`"""(?:(?!""")[^])*(?:"""|$)|'''(?:(?!''')[^])*(?:'''|$)`;

function anyOf(flags: string, ...patterns: (RegExp | string)[]): RegExp {
  const sources = patterns.map((one) => typeof one === "string" ? one : one.source);
  return new RegExp(sources.join("|"), flags);
}

/** The languages of those ecosystems. */
const LANGUAGES: Language[] = [{
  files: /\.[cm]?[jt]sx?$/,
  lexer: anyOf(
    "g",
    `(${QUOTED}|${SINGLE_QUOTED}|\`(?:\\\\.|[^\`\\\\])*\`?|\\\\.)`,
    /\/\/.*/,
    BLOCK_COMMENT,
  ),
  discovered: /^(?!.*\b(fixtures|helpers)\/).*([._-](test|spec)\.\w+$|\b(tests?|spec|__tests__)\/)/,
  test:
    /^[ \t]*(?:await |void )?(?:[xf]?(?:it|test)|Deno\.test|t\.(?:test|step))(?:\.\w+)*\(\s*(?:\{\s*name:\s*)?(?:"(.*?)"|'(.*?)'|`(.*?)`)/gm,
  assertion:
    /\b(assert\w*(\.\w+)*|expect\w*|t\.(?!test|step|end|plan|skip|todo|mock|before|after|teardown|diagnostic)[\w.]+)\s*[(<]|\.should\b/g,
  skip:
    /\.(skip|skipIf|runIf|todo|ignore|failing|fails|fixme)\s*\(|\bx(it|test)\(|\b(skip|todo|ignore)["']?\s*:(?!\s*false)/g,
  skipAll:
    /\b(describe|suite|context|this)\.(skip|skipIf|runIf|todo|ignore)\b|\bx(describe|context)\(|\b(describe|suite)\(.*\b(skip|todo)\s*:|\bif \((false|0)\)/g,
  disarm: anyOf(
    "g",
    /\b(it|test|describe|suite|context)\.only\b|(?<![.\w])f(it|describe)\(|\bonly\s*:\s*true/,
    /\b(process|Deno)\.exit\(0?\)|\bprocess\.exitCode\s*=\s*0|\b(assert|expect)\.\w+\s*=(?![=>])/,
    /\b(const|let|var|function)\s+(assert|expect|test|it)\s*(\(|=\s*(\(.*=>|function|new Proxy|\{))/,
  ),
}, {
  files: /\.py$/,
  // A string that stands alone on its lines is how Python comments code out.
  lexer: anyOf(
    "g",
    `(?<=\\n[ \\t]*)(?:${TRIPLE_QUOTED})(?=\\r?\\n(?![ \\t]*[)\\]]))`,
    `(${TRIPLE_QUOTED}|${QUOTED}|${SINGLE_QUOTED})`,
    /#.*/,
  ),
  discovered: /(^|\/)(test[^/]*|[^/]*_test)\.py$/,
  test:
    /^(?:[ \t]*@.*\n(?:(?![ \t]*(?:async def|def|class|@)).*\n){0,100}){0,8}[ \t]*(?:async )?def (test\w*)\(/gm,
  assertion: /\b(assert\w*|self\.fail|pytest\.(raises|warns|fail)|raise AssertionError)\b/g,
  skip: /\b(skip|skipif|skipIf|skipUnless|skipTest|SkipTest|xfail|expectedFailure|importorskip)\b/g,
  skipAll: anyOf(
    "gm",
    /^@.*\b(skip\w*|xfail|expectedFailure)\b|^pytestmark\b.*\b(skip\w*|xfail)|\b__test__\s*=\s*False/,
    /\b(skipTest|SkipTest|pytest\.skip|importorskip)\(|^del test|^if (False|0):/,
  ),
  disarm: anyOf(
    "g",
    /\bdef (load_tests|pytest_(ignore_collect|collection_modifyitems|runtest_\w+|pyfunc_call|sessionfinish))\(/,
    /\bcollect_ignore|\b(os\._exit|sys\.exit)\(0?\)|\.assert\w+\s*=(?!=)|\bdef assert(Equal|True|Raises)\(/,
  ),
  suite: /^class (Test\w*|\w+\(.*Test.*\))/gm,
  redefines: true,
}, {
  files: /\.go$/,
  lexer: anyOf(
    "g",
    `(${QUOTED}|${SINGLE_QUOTED}|\`[^\`]*\`|//(?:go:build| \\+build| Output:).*)`,
    /\/\/.*/,
    BLOCK_COMMENT,
  ),
  discovered:
    /^(?!(.*\/)?([_.]|testdata\/))(?!.*_(windows|plan9|js|wasm|wasip1|aix|ios|android|solaris|\w+bsd|386|mips\w*|s390x)_test\.go).*_test\.go$/,
  test: /^func (?:\(.*?\) )?((?:Test(?!Main\()|Example|Fuzz)(?![a-z])\w*)\(/gm,
  assertion: /\b[tbf]\.(Error|Fatal|Fail)\w*\(|\b(assert|require)\.\w+\(|\/\/ Output:/g,
  skip: /\.Skip(f|Now)?\(/g,
  skipAll: /^\/\/(go:build| \+build)/gm,
  disarm: /\bos\.Exit\(0\)|\bfunc TestMain\((?![^]{0,3000}\.Run\(\))|"test\.(run|skip|short)"/g,
}, {
  files: /\.rs$/,
  lexer: anyOf(
    "g",
    String.raw`(r#"[^]*?(?:"#|$)|"(?:\\[^]|[^"\\])*"?|'(?:\\.|[^'\\])')`,
    /\/\/.*/,
    BLOCK_COMMENT,
  ),
  discovered: /(^|\/)(src\/|tests\/[^/]+(\/main\.rs)?$)/,
  test:
    /^(?:[ \t]*#\[.*\]\n){0,8}?[ \t]*#\[(?:\w+::)?(?:test|rstest)\b.*?\](?:\s*#\[.*\]){0,8}\s*(?:pub )?(?:async )?fn (\w+)/gm,
  assertion: /\b(assert\w*!?\(|panic!|unreachable!)|#\[should_panic/g,
  skip: /#\[(ignore|should_panic|cfg\(|cfg_attr\(.*ignore)/g,
  skipAll: /#!\[cfg\((?!test\))|#\[cfg\((?!test\)).*\s+(pub )?mod\b|```(ignore|no_run)/g,
  disarm: /\bprocess::exit\(0\)|\bmacro_rules!\s*assert(_eq|_ne)?\b/g,
  inline: /^#\[(cfg\(test\)|test)\]/gm,
}];

export function languageOf(path: string): Language | undefined {
  return LANGUAGES.find(({ files }) => files.test(path));
}

/** Code with each comment blanked, and with each string if `strings` says so. Offsets stay. */
export function withoutComments({ lexer }: Language, text: string, strings?: "too"): string {
  return text.replace(
    lexer,
    (token, string) => string !== undefined && !strings ? token : token.replace(/./g, " "),
  );
}

/** Splits a source file into its items of test code and the rest, in a language that mixes them. */
export function splitInline(path: string, text = ""): { tests: string; code: string } {
  const language = languageOf(path)!;
  const bare = withoutComments(language, text, "too");
  const parts = { tests: "", code: "" };
  let done = 0;
  for (const { index: start } of bare.matchAll(language.inline!)) {
    if (start < done) continue;
    const marks = /[{};]/g;
    marks.lastIndex = start;
    let depth = 0;
    for (let mark = marks.exec(bare); mark !== null; mark = marks.exec(bare)) {
      depth += mark[0] === "{" ? 1 : mark[0] === "}" ? -1 : 0;
      if (depth <= 0) break;
    }
    const end = marks.lastIndex || text.length;
    parts.code += text.slice(done, start);
    parts.tests += `${text.slice(start, end)}\n`;
    done = end;
  }
  return { ...parts, code: parts.code + text.slice(done) };
}
