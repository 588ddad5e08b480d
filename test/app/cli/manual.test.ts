import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createTempDeployment } from '../../helpers/fixtures.ts';
import { runCliInProcess } from './helpers.ts';

/** Scripts depend on these names. */
const DOCUMENTED_COMMANDS = `start; chat -m; init; doctor; console
  identity list --workspace; identity info; identity assign --workspace --role; identity remove --workspace
  identity set --key --value --workspace; identity export; identity erase --confirm; identity import --workspace
  workspace list; workspace info; workspace export; workspace create --display-name; workspace config --set --unset
  workspace delete --confirm; workspace bind --first-contact; workspace unbind; workspace invite --role --uses
  key create --workspace --role --user --operator; key list; key revoke
  secret set; secret list; secret remove; knowledge add; knowledge list; knowledge remove
  usage --workspace --by --csv; audit --workspace --actor --since
  isolation check; queue; queue retry; backup; restore; store copy`;

const readHelp = async (deployment, words) => (await runCliInProcess(deployment, [...words, '--help'])).stdout;
const extractFlags = (text) => text.match(/(?<![\w-])--?[a-z][a-z-]*/g) ?? [];

test('every documented command exists, with its flags and the common ones', async () => {
  const deployment = createTempDeployment();
  for (const entry of DOCUMENTED_COMMANDS.split(/[;\n]/)) {
    const [command] = entry.trim().split(' -');
    const text = await readHelp(deployment, command.split(' '));
    expect(text).toMatch(new RegExp(`^Usage: foyer ${command} `));
    expect(extractFlags(text), command).toEqual(expect.arrayContaining([...extractFlags(entry), '--config', '--json']));
  }
});

test('the manual names every command and flag that the help lists', async () => {
  const deployment = createTempDeployment();
  const manual = readFileSync(new URL('../../../docs/command-line.md', import.meta.url), 'utf8');
  const spans = [...manual.replace(/```.*?```/gs, '').matchAll(/`([^`]+)`/g)].map(([, span]) => span);
  const documentedNames = new Set([
    ...spans.flatMap((span) => span.split(/[\s[\]]+/)),
    'help',
    '--help',
    '--version',
    '--message',
  ]);
  const missing = [];
  async function visitCommand(words) {
    const text = await readHelp(deployment, words);
    const flags = [...text.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)].map(([, flag]) => flag);
    missing.push(...[...words.slice(-1), ...flags].filter((name) => !documentedNames.has(name)));
    const commands = [...(text.split('Commands:')[1] ?? '').matchAll(/^ {2}(?!help)([a-z-]+)/gm)];
    for (const [, name] of commands) await visitCommand([...words, name]);
    return commands.length;
  }
  expect(await visitCommand([])).toBeGreaterThan(15);
  expect(missing).toEqual([]);
});
