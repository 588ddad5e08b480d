import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');

/** Runs Node in `directory`. `output` grows while it runs. */
export function runNode(directory: string, args: string[], env: NodeJS.ProcessEnv) {
  const child = spawn(process.execPath, args, { cwd: directory, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const run = { child, output: '', ended: once(child, 'close').then(([code]) => code) };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (run.output += text));
  return run;
}

/** A user's project in `directory`, with the built checkout linked in as its `foyer`. Returns the compiler's output. */
export async function compileProject(directory: string, files: Record<string, string>) {
  const links = { foyer: '.', '@types/node': 'node_modules/@types/node', '@ai-sdk': 'node_modules/@ai-sdk' };
  for (const [name, target] of Object.entries(links)) {
    const link = join(directory, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, target), link);
  }
  cpSync(join(ROOT, 'test/package/tsconfig.user.json'), join(directory, 'tsconfig.json'));
  for (const [name, text] of Object.entries({ 'package.json': '{ "type": "module" }', ...files }))
    writeFileSync(join(directory, name), text);
  // The packaging check does look into the libraries' types.
  const tsc = runNode(directory, [join(ROOT, 'node_modules/.bin/tsc'), '--skipLibCheck', '--pretty', 'false'], {});
  await tsc.ended;
  return tsc.output;
}
