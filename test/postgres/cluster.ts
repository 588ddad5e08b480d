import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'vitest';
import { ModelServer } from '../../testing/model/server.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { createModelConfig } from '../../testing/temp-deployment.ts';
import { openPostgresInspector } from '../helpers/database-inspector.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../helpers/fixtures.ts';
import { PostgresServer } from '../helpers/postgres-server.ts';
import { WebhookBalancer } from '../helpers/webhook-balancer.ts';
import { buildStoreConfig } from './databases.ts';
import { MAX_OUTPUT_TOKENS, TrafficGenerator } from './traffic.ts';

/** Starts three processes of the built command on a new Postgres server. Returns functions that inject faults. */
export async function startCluster(messageCount: number) {
  const postgres = await registerCleanup(PostgresServer.start());
  const [model, telegram] = [await registerCleanup(ModelServer.start()), await registerCleanup(TelegramServer.start())];
  const bots = { polling: telegram.bot('1:a'), hooked: telegram.bot('2:b'), capped: telegram.bot('3:c') };
  const gateways = [];
  const senders = { polling: (user, text) => bots.polling.say(user, text) };
  const buildAccount = (name) => ({
    type: 'telegram',
    api_url: telegram.url,
    bot_token: bots[name].token,
    streaming: false,
  });
  const channels = { polling: buildAccount('polling') };
  for (const name of ['hooked', 'capped']) {
    const balancer = await registerCleanup(Promise.resolve(new WebhookBalancer(bots[name], gateways)));
    senders[name] = (user, text) => balancer.say(user, text);
    channels[name] = { ...buildAccount(name), webhook_url: `http://127.0.0.1/channels/${name}` };
  }
  Object.assign(channels.capped, { workspace: 'capped', first_contact: 'member' });
  const traffic = new TrafficGenerator(messageCount, model, bots, senders);

  const deployment = createTempDeployment();
  deployment.env.FOYER_MASTER_KEY = 'ab'.repeat(32);
  deployment.configure({
    ...createModelConfig(model),
    ...buildStoreConfig(postgres.url),
    channels,
    system_prompt: 'Hi.',
    agent: { history_messages: 4, summarize: false, batch_messages: false, max_output_tokens: MAX_OUTPUT_TOKENS },
    security: { tool_policy: { default: 'deny' } },
    limits: { messages_per_minute: 'unlimited' },
    delivery: { pace: false },
    budget: { daily_tokens: 1e12, user_daily_tokens: 1e12 },
    workspaces: { capped: { budget: { daily_tokens: traffic.capped.budget } } },
  });
  const db = openPostgresInspector(postgres.url);
  const nodes = [];
  async function startNode(index) {
    deployment.env.PGAPPNAME = `node${index}`;
    nodes[index] = startFoyerProcess(deployment);
    gateways[index] = (await nodes[index].waitForLog('started')).gateway;
  }
  await Promise.all([0, 1, 2].map(startNode));

  /** Allows one duplicate of the first queued reply of each chat that `node` (by default, any node) has claimed. */
  function allowDuplicateReplies(node?) {
    const chatHeadsSql = 'select distinct on (account, chat_id) * from outbox order by account, chat_id, id';
    const claimsSql = `select payload, pid from (${chatHeadsSql}) heads left join nodes using (node_id)`;
    for (const { payload, pid } of db.prepare(claimsSql).all())
      if (!node || pid === node.child.pid) traffic.allowDuplicate(JSON.parse(payload).content.text);
  }
  function findLeaseHolder() {
    const pid = db.prepare('select pid from account_leases join nodes using (node_id)').pluck().get();
    return nodes.find(({ child }) => child.pid === pid);
  }
  let faultStartedAt = 0;
  function killNode(node) {
    node.child.kill('SIGKILL');
    faultStartedAt ||= performance.now();
    allowDuplicateReplies(node);
  }
  /** Sends SIGSTOP to `node` while it has an open write transaction. */
  async function pauseNode(node) {
    const openWriteCount = db.prepare(`select count(*) from pg_stat_activity
      where application_name = ? and state = 'idle in transaction' and backend_xid is not null`);
    function tryPauseInTransaction() {
      node.child.kill('SIGSTOP');
      faultStartedAt = performance.now();
      return openWriteCount.pluck().get(`node${nodes.indexOf(node)}`) > 0 || !node.child.kill('SIGCONT');
    }
    await expect.poll(tryPauseInTransaction, { interval: 7 }).toBe(true);
    allowDuplicateReplies(node);
  }
  /** Returns the milliseconds from the fault to the first poll by another node. */
  async function measureTakeoverMs() {
    await delay(1000);
    const countPolls = () => bots.polling.callsTo('getUpdates').length;
    await expect.poll(countPolls, { interval: 50 }).toBeGreaterThan(countPolls());
    const ms = Math.round(performance.now() - faultStartedAt);
    faultStartedAt = 0;
    return ms;
  }
  return {
    traffic,
    nodes,
    postgres,
    db,
    findLeaseHolder,
    startNode,
    killNode,
    pauseNode,
    measureTakeoverMs,
    allowDuplicateReplies,
  };
}
