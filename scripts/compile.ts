// Builds the single binary. Its arguments, such as --target and --output, go to `deno compile`,
// which would take any that followed the entry point for the program's own.
const named = Deno.args.some((arg) => /^(-o|--output)(=|$)/.test(arg));
const output = named ? [] : ["--output", "dist/reprise"];
const args = ["compile", "--allow-all", "--exclude-unused-npm", ...output, ...Deno.args, "cli.ts"];
const { code } = await new Deno.Command(Deno.execPath(), { args }).spawn().status;
Deno.exit(code);
