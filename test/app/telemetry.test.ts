import { expect, test } from 'vitest';
import { openTelemetry } from '../../app/telemetry/telemetry.ts';
import { SendError } from '../../core/contracts/outbound.ts';
import { listenOnLoopback, readBody, sendJson } from '../../testing/shared/loopback.ts';
import { sendWithToolCalls } from '../agent-helpers.ts';
import { registerCleanup } from '../helpers/fixtures.ts';
import { MEMBER, startTwoTenantFixture } from '../helpers/two-tenants.ts';

async function startWithTelemetry(config?) {
  const foyer = await startTwoTenantFixture({ config });
  const telemetry = await openTelemetry(foyer.server.services, foyer.server.runtime);
  return { foyer, telemetry, tag: (await foyer.runCliJson('workspace info acme')).tag };
}

test('metrics count turns, tokens, errors, queues and health, under an opaque tag', async () => {
  const { foyer, telemetry, tag } = await startWithTelemetry();
  foyer.model.queue(
    { text: 'PLUM', usage: { inputTokens: 70, outputTokens: 7 } },
    { error: { status: 401 } },
    { hang: true },
  );
  await foyer.say(MEMBER, 'PLUM');
  foyer.account().beforeSend = () => Promise.reject(new SendError('blocked', { kind: 'refused' }));
  await foyer.say(MEMBER, 'PLUM');
  await foyer.send(MEMBER, 'PLUM');
  await expect.poll(() => foyer.model.requests.length).toBe(3);

  const text = await (await telemetry.scrapeMetrics()).text();
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      `foyer_messages_total{channel="telegram",tenant="${tag}"} 3`,
      `foyer_tokens_total{tenant="${tag}",model="m1",direction="input"} 70`,
      'foyer_turn_seconds_count{channel="telegram"} 2',
      'foyer_model_errors_total{provider="local",reason="unauthorised"} 1',
      'foyer_deliveries_total{channel="telegram"} 1',
      'foyer_delivery_errors_total{channel="telegram",reason="refused"} 1',
      'foyer_queue_depth{queue="inbox"} 1',
      'foyer_queue_depth{queue="failed"} 1',
      'foyer_queue_oldest_seconds{queue="outbox"} 0',
      'foyer_account_healthy{account="bot",state="healthy"} 1',
    ]),
  );
  expect(text).not.toMatch(/acme|telegram:|PLUM|Person/);
});

test('a message is one trace from intake to delivery, exported by OTLP, with nothing private in it', async () => {
  const posts = [];
  const collector = await registerCleanup(
    listenOnLoopback(async (request, response) => {
      posts.push({
        url: request.url,
        key: request.headers['x-key'],
        body: JSON.parse(String(await readBody(request))),
      });
      sendJson(response, 200, {});
    }),
  );
  const { foyer, telemetry, tag } = await startWithTelemetry({
    telemetry: { otlp_url: collector.url, headers: { 'x-key': 'k' } },
  });
  await sendWithToolCalls(foyer, MEMBER, [['memory_store', { key: 'PLUM', value: 'PLUM' }]]);
  await telemetry.close();

  expect(posts).toMatchObject([{ url: '/v1/traces', key: 'k' }]);
  const [root, ...childSpans] = posts[0].body.resourceSpans[0].scopeSpans[0].spans;
  expect([root, ...childSpans].map(({ name }) => name.slice(6))).toEqual([
    'intake',
    'model',
    'tool',
    'model',
    'turn',
    'delivery',
  ]);
  for (const span of childSpans) expect(span).toMatchObject({ traceId: root.traceId, parentSpanId: root.spanId });
  expect(root.attributes).toContainEqual({ key: 'foyer.tenant', value: { stringValue: tag } });
  expect(JSON.stringify([root, ...childSpans].map(({ attributes }) => attributes))).not.toMatch(
    /acme|telegram:|PLUM|Person/,
  );
});
