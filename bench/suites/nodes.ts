import { FoyerProcess } from '../../test/helpers/built-cli.ts';
import { createDatabase, runPsql } from '../../test/helpers/postgres.ts';
import { PostgresServer } from '../../test/helpers/postgres-server.ts';
import { WebhookBalancer } from '../../test/helpers/webhook-balancer.ts';
import { ModelServer } from '../../testing/model/server.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { TempDeployment } from '../../testing/temp-deployment.ts';
import { registerCleanup } from '../cleanup.ts';
import { createRange, createReplyMatcher, runLoad } from '../load.ts';
import { ANSWER, HISTORY_MESSAGES, REPLY, USER_COUNT } from '../measure.ts';
import { getCpuMs } from '../process-tree.ts';
import type { Channel } from '../row.ts';
import { createFoyerRow } from '../rows/foyer.ts';
import type { Suite } from '../suite.ts';

/** Everything else is Postgres's default, which has fsync and synchronous commits on. */
const POSTGRES_SETTINGS = ['shared_preload_libraries=pg_stat_statements'];
const COUNTERS_SQL = `select sum(calls), sum(calls) filter (where query = 'commit'), pg_current_wal_lsn() - '0/0'
  from pg_stat_statements`;

async function startWebhookChannel(gateways: readonly string[]): Promise<Channel> {
  const server = await TelegramServer.start();
  const bot = server.bot();
  const balancer = new WebhookBalancer(bot, gateways);
  const webhook_url = 'http://127.0.0.1/channels/bench';
  return {
    account: { type: 'telegram', api_url: server.url, bot_token: bot.token, webhook_url },
    sendMessage: (user, text) => balancer.say(user + 1, text),
    onText(listener) {
      bot.onMessage = ({ chatId, text }) => listener(chatId - 1, text);
    },
    close: () => balancer.close().then(() => server.close()),
  };
}

/** Returns cumulative resource counters. */
function readCostCounters(postgres: PostgresServer, nodes: FoyerProcess[]): Record<string, number> {
  const [statements = 0, commits = 0, walBytes = 0] = runPsql(postgres.url, COUNTERS_SQL).split('|').map(Number);
  return {
    'Foyer CPU ms': nodes.reduce((sum, { child }) => sum + getCpuMs(Number(child.pid)), 0),
    'Postgres CPU ms': getCpuMs(postgres.pid),
    statements,
    commits,
    'WAL KiB': walBytes / 1024,
  };
}

async function measureNodes(
  postgres: PostgresServer,
  nodeCount: number,
  users: number,
  turns: number,
): Promise<Record<string, number>> {
  const gateways: string[] = [];
  const [deployment, model, channel] = [
    new TempDeployment(),
    await ModelServer.start(),
    await startWebhookChannel(gateways),
  ];
  model.recording = false;
  model.respond = () => ANSWER;
  deployment.env.FOYER_MASTER_KEY = 'ab'.repeat(32);
  const store = { identity: { profiles: { backend: 'postgres', url: createDatabase(postgres.url) } } };
  await createFoyerRow('nodes', async () => channel, store).prepare?.({ deployment, model, channel, nodeOptions: [] });
  const nodes = Array.from({ length: nodeCount }, () => new FoyerProcess(deployment, ['start']));
  const runTurns = (turnCount: number): Promise<unknown> =>
    runLoad(channel, { users: createRange(users), turns: turnCount, isCompleteReply: createReplyMatcher(REPLY) });
  try {
    for (const node of nodes) gateways.push(String((await node.waitForLog('started')).gateway));
    await runTurns(HISTORY_MESSAGES / 2);
    const before = readCostCounters(postgres, nodes);
    const startedAt = performance.now();
    await runTurns(turns);
    const seconds = (performance.now() - startedAt) / 1000;
    const messages = users * turns;
    const costsPerMessage = Object.entries(readCostCounters(postgres, nodes)).map(([name, total]) => [
      name,
      Number(((total - Number(before[name])) / messages).toFixed(2)),
    ]);
    return { 'messages/s': Math.round(messages / seconds), ...Object.fromEntries(costsPerMessage) };
  } finally {
    await Promise.all(nodes.map((node) => node.sendSignal('SIGTERM')));
    await Promise.all([model.close(), channel.close()]);
    deployment.remove();
  }
}

export const nodesSuite: Suite = {
  name: 'nodes',
  description: `Nodes on one Postgres, driven by Telegram webhooks from ${USER_COUNT} users. The costs are for one message.`,
  cases: [1, 2, 3].map((nodeCount) => ({
    name: `nodes-${nodeCount}`,
    async run({ turns, shrink }) {
      const postgres = await PostgresServer.start(POSTGRES_SETTINGS);
      const close = registerCleanup(() => postgres.close());
      runPsql(postgres.url, 'create extension pg_stat_statements');
      return measureNodes(postgres, nodeCount, Math.ceil(USER_COUNT / shrink), turns).finally(close);
    },
  })),
  targets: [],
};
