import { expect, test } from 'vitest';
import { AccessTokenProvider } from '../../../adapters/shared/access-token.ts';
import { HttpClient } from '../../../adapters/shared/http-client.ts';
import { describeError } from '../../../core/common/errors.ts';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';

test('a token stays in use until it expires if renewal fails, and invalidating it spares its successor', async () => {
  const clock = new ManualClock();
  let [issued, down] = [0, false];
  const token = new AccessTokenProvider(clock, 60_000, async () => {
    if (down) throw new Error('down');
    return { value: `token${++issued}`, lifetimeMs: 600_000 };
  });
  expect(await Promise.all([token.getToken(), token.getToken()])).toEqual(['token1', 'token1']);
  down = true;
  clock.advance(590_000);
  expect(await token.getToken()).toBe('token1');
  clock.advance(10_000);
  await expect(token.getToken()).rejects.toThrow('down');
  down = false;
  expect(await token.getToken()).toBe('token2');
  token.invalidate('token1');
  expect(await token.getToken()).toBe('token2');
});

test.each([
  ['no answer within', (response) => response.writeHead(200).write('{"CANARY'), 50],
  ['Could not ask at Peer', (response) => response.destroy(), undefined],
  ['larger than the limit', (response) => response.end('CANARY'.repeat(200_000)), undefined],
])('a call fails with "%s", and names neither query nor body', async (reason, answer, timeoutMs) => {
  const { url } = await registerCleanup(listenOnLoopback((_, response) => void answer(response)));
  const calling = new HttpClient('Peer', undefined).call(`${url}/?token=CANARY`, {
    purpose: 'ask',
    body: 'CANARY',
    timeoutMs,
  });
  const message = await calling.then(() => 'no error', describeError);
  expect(message).toContain(reason);
  expect(message).not.toContain('CANARY');
});
