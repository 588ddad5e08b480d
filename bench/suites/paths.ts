import { createDatabase } from '../../test/helpers/postgres.ts';
import { PostgresServer } from '../../test/helpers/postgres-server.ts';
import { TempDeployment } from '../../testing/temp-deployment.ts';
import { FIRST_USER_ID } from '../channels/telegram.ts';
import { registerCleanup } from '../cleanup.ts';
import { createRange } from '../load.ts';
import { ANSWER, generateMarkdown } from '../measure.ts';
import type { Row } from '../row.ts';
import { createSeededRow } from '../rows/seeded.ts';
import { runCommand } from '../run-command.ts';
import { type RunningBot, withRunningBot } from '../running-bot.ts';
import { attachSeededStore, generateText, type StoreShape } from '../seed.ts';
import type { Case, Suite } from '../suite.ts';
import { measureMedianTiming, runToolTurn, sendAndAwaitReply, type Timing } from '../timing.ts';

const RATIO_METRIC = 'CPU, tenfold ÷ base';
/** The maximum CPU ratios, with a margin for noise: for constant-time operations, and for those linear in the data. */
const [MAX_CONSTANT_RATIO, MAX_LINEAR_RATIO] = [2, 13];
const [USER_WITH_MEMORIES, USER_WITHOUT_MEMORIES] = [`telegram:${FIRST_USER_ID}`, `telegram:${FIRST_USER_ID + 2}`];

/** `size` scales the store and the inputs, in units of 100 users. */
type Timer = (size: number, nodeOptions: string[]) => Promise<Timing>;

function getStoreShape(size: number): StoreShape {
  return { users: 100 * size, workspaces: 2, memories: { users: 1, perUser: 100 * size }, documents: size };
}

const createRow = (size: number): Row =>
  createSeededRow('path', getStoreShape(size), { limits: { memories_per_user: 20_000 } });

/** Times `action` against a running server. */
function timeServerAction(
  action: (bot: RunningBot, iteration: number, size: number) => Promise<unknown>,
  iterationCount = 60,
): Timer {
  return (size, nodeOptions) =>
    withRunningBot(createRow(size), nodeOptions, (bot) => {
      bot.model.respond = () => ANSWER;
      return measureMedianTiming(iterationCount, (iteration) => action(bot, iteration, size), bot.pid);
    });
}

const timeChatCommand = (text: (iteration: number) => string, reply: RegExp): Timer =>
  timeServerAction((bot, iteration) => sendAndAwaitReply(bot, text(iteration), (received) => reply.test(received)));

const timeToolCall = (name: string, input: (iteration: number) => object, result: RegExp): Timer =>
  timeServerAction((bot, iteration) => runToolTurn(bot, name, input(iteration), result));

/** With an Owner's key, which has the rights of a console session. */
function timeAdminOperation(operation: string, input: (size: number) => object = () => ({})): Timer {
  return (size, nodeOptions) =>
    withRunningBot(createRow(size), nodeOptions, async ({ deployment, gateway, pid }) => {
      const url = `${await gateway}/v1/admin/${operation}`;
      const { key } = JSON.parse(await runCommand(deployment, 'key create --workspace default --role owner --json'));
      const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
      const body = JSON.stringify({ workspace: 'default', ...input(size) });
      async function postOperation(): Promise<void> {
        const response = await fetch(url, { method: 'POST', headers, body });
        const text = await response.text();
        if (!response.ok) throw new Error(`${operation} answered ${response.status}: ${text}`);
      }
      return measureMedianTiming(9, postOperation, pid);
    });
}

/** Times one CLI invocation only, since some commands delete their input data. */
function timeCliCommand(commandLine: string | ((deployment: TempDeployment, size: number) => string)): Timer {
  return async (size, nodeOptions) => {
    const deployment = new TempDeployment();
    const remove = registerCleanup(() => deployment.remove());
    await attachSeededStore(deployment, getStoreShape(size));
    const text = typeof commandLine === 'string' ? commandLine : commandLine(deployment, size);
    return measureMedianTiming(1, () => runCommand(deployment, text, nodeOptions)).finally(remove);
  };
}

function prepareImportCommand(deployment: TempDeployment, size: number): string {
  const rows = createRange(100 * size).map((n) => `telegram:${9_000_000 + n},member,Person ${n}`);
  return `identity import ${deployment.write('people.csv', ['user_id,role,display_name', ...rows].join('\n'))} --workspace w1`;
}

/** Copies the store to a Postgres server of its own, with that server's default settings, and starts there. */
function timeOnPostgres(metric: 'copy' | 'message'): Timer {
  return async (size, nodeOptions) => {
    const server = await PostgresServer.start([]);
    const close = registerCleanup(() => server.close());
    const row = createRow(size);
    let copy: Timing | undefined;
    const prepare: Row['prepare'] = async (context) => {
      await row.prepare?.(context);
      const url = createDatabase(server.url);
      copy = await measureMedianTiming(1, () =>
        runCommand(context.deployment, `store copy ${url}`, metric === 'copy' ? nodeOptions : []),
      );
      context.deployment.configure({ identity: { profiles: { backend: 'postgres', url } } });
    };
    return withRunningBot({ ...row, prepare }, metric === 'message' ? nodeOptions : [], async (bot) => {
      bot.model.respond = () => ANSWER;
      return (
        (metric === 'copy' && copy) || measureMedianTiming(60, () => sendAndAwaitReply(bot, 'Tell me more.'), bot.pid)
      );
    }).finally(close);
  };
}

const longMarkdown = timeServerAction((bot, _, size) => {
  bot.model.respond = () => ({ ...ANSWER, text: generateMarkdown(300 * size) });
  return sendAndAwaitReply(bot, 'Write it all out.', (text) => text.endsWith('Finished.'));
}, 30);

/** Searches have a common word, whose matches grow with the data, or rare ones alone. */
const PATHS: [name: string, max: number, timer: Timer][] = [
  ['chat-whoami', MAX_CONSTANT_RATIO, timeChatCommand(() => '/whoami', /Workspace: default/)],
  ['chat-help', MAX_CONSTANT_RATIO, timeChatCommand(() => '/help', /whoami/)],
  ['chat-usage', MAX_CONSTANT_RATIO, timeChatCommand(() => '/usage', /tokens/)],
  ['chat-memories', MAX_CONSTANT_RATIO, timeChatCommand(() => '/memories', /note\d/)],
  [
    'chat-remember',
    MAX_CONSTANT_RATIO,
    timeChatCommand((iteration) => `/remember ${generateText(iteration, 8)}`, /I will remember/),
  ],
  ['chat-forget', MAX_CONSTANT_RATIO, timeChatCommand((iteration) => `/forget note${iteration}`, /^Forgotten/)],
  ['tool-time', MAX_CONSTANT_RATIO, timeToolCall('current_time', () => ({}), /\d\d:\d\d/)],
  [
    'tool-memory-store',
    MAX_CONSTANT_RATIO,
    timeToolCall(
      'memory_store',
      (iteration) => ({ key: `new${iteration}`, value: generateText(iteration, 8) }),
      /^Stored/,
    ),
  ],
  [
    'memory-recall',
    MAX_CONSTANT_RATIO,
    timeServerAction((bot, iteration) => sendAndAwaitReply(bot, `What did I say in note${iteration}?`)),
  ],
  [
    'memory-search-rare',
    MAX_CONSTANT_RATIO,
    timeToolCall('memory_recall', (iteration) => ({ query: `note${iteration}` }), /"key":"note/),
  ],
  [
    'memory-search-common',
    MAX_LINEAR_RATIO,
    timeToolCall('memory_recall', (iteration) => ({ query: `word1 word2 note${iteration}` }), /"key":"note/),
  ],
  [
    'document-search',
    MAX_LINEAR_RATIO,
    timeToolCall('knowledge_search', (iteration) => ({ query: `word1 ${generateText(iteration, 3)}` }), /document-\d/),
  ],
  [
    'document-add',
    MAX_LINEAR_RATIO,
    timeAdminOperation('knowledge.add', (size) => ({ name: 'new.txt', text: generateText(0, 300 * size) })),
  ],
  [
    'document-replace-small',
    MAX_CONSTANT_RATIO,
    timeAdminOperation('knowledge.add', () => ({ name: 'new.txt', text: generateText(0, 300) })),
  ],
  ['long-markdown', MAX_LINEAR_RATIO, longMarkdown],
  ['admin-workspace-info', MAX_LINEAR_RATIO, timeAdminOperation('workspace.info')],
  ['admin-members', MAX_CONSTANT_RATIO, timeAdminOperation('identity.list')],
  ['admin-members-by-role', MAX_CONSTANT_RATIO, timeAdminOperation('identity.list', () => ({ role: 'owner' }))],
  ['admin-members-search', MAX_LINEAR_RATIO, timeAdminOperation('identity.list', () => ({ search: 'nobody' }))],
  ['admin-documents', MAX_LINEAR_RATIO, timeAdminOperation('knowledge.list')],
  ['admin-budget', MAX_CONSTANT_RATIO, timeAdminOperation('usage.budget')],
  ['admin-usage-by-day', MAX_LINEAR_RATIO, timeAdminOperation('usage.list', () => ({ by: 'day' }))],
  ['admin-usage-top', MAX_LINEAR_RATIO, timeAdminOperation('usage.top')],
  ['admin-audit', MAX_CONSTANT_RATIO, timeAdminOperation('audit.list')],
  [
    'admin-audit-by-actor',
    MAX_CONSTANT_RATIO,
    timeAdminOperation('audit.list', () => ({ actor: USER_WITHOUT_MEMORIES })),
  ],
  ['admin-audit-by-action', MAX_LINEAR_RATIO, timeAdminOperation('audit.list', () => ({ action: 'secret.set' }))],
  ['admin-audit-export', MAX_LINEAR_RATIO, timeAdminOperation('audit.export')],
  ['command-workspace-list', MAX_CONSTANT_RATIO, timeCliCommand('workspace list')],
  ['command-usage', MAX_LINEAR_RATIO, timeCliCommand('usage --by user --csv')],
  ['command-audit', MAX_CONSTANT_RATIO, timeCliCommand('audit --workspace default')],
  ['command-export-user', MAX_CONSTANT_RATIO, timeCliCommand(`identity export ${USER_WITHOUT_MEMORIES}`)],
  ['command-export-memories', MAX_LINEAR_RATIO, timeCliCommand(`identity export ${USER_WITH_MEMORIES}`)],
  ['command-export-workspace', MAX_LINEAR_RATIO, timeCliCommand('workspace export default')],
  ['command-erase-user', MAX_CONSTANT_RATIO, timeCliCommand(`identity erase ${USER_WITHOUT_MEMORIES} --confirm`)],
  ['command-erase-memories', MAX_LINEAR_RATIO, timeCliCommand(`identity erase ${USER_WITH_MEMORIES} --confirm`)],
  ['command-import', MAX_LINEAR_RATIO, timeCliCommand(prepareImportCommand)],
  ['command-delete-workspace', MAX_LINEAR_RATIO, timeCliCommand('workspace delete w1 --confirm')],
  ['command-backup', MAX_LINEAR_RATIO, timeCliCommand('backup saved.db')],
  ['postgres-copy', MAX_LINEAR_RATIO, timeOnPostgres('copy')],
  ['postgres-message', MAX_CONSTANT_RATIO, timeOnPostgres('message')],
];

function createScalingCase(name: string, timer: Timer): Case {
  return {
    name,
    async run({ shrink, nodeOptions }) {
      const size = Math.ceil(10 / shrink);
      const [base, tenfold] = [await timer(size, []), await timer(10 * size, nodeOptions)];
      return {
        'base, ms': base.ms,
        'tenfold, ms': tenfold.ms,
        'tenfold ÷ base': tenfold.ms / base.ms,
        'CPU, base': base.cpuMs,
        'CPU, tenfold': tenfold.cpuMs,
        [RATIO_METRIC]: tenfold.cpuMs / base.cpuMs,
      };
    },
  };
}

export const pathsSuite: Suite = {
  name: 'paths',
  description:
    'Elapsed and CPU time, one call at a time. The base store has 1,000 users in two workspaces, each with ten turns, ' +
    'one user with 1,000 memories, who sends the messages, and ten documents. Inputs grow tenfold too: 3,000 ' +
    'characters of Markdown, 3,000 words of a document, 1,000 imported rows. Commands include starting the process.',
  cases: PATHS.map(([name, , timer]) => createScalingCase(name, timer)),
  targets: PATHS.map(([name, max]) => ({ caseName: name, metric: RATIO_METRIC, max })),
};
