import { expect, test } from 'vitest';
import { diagnoseAccount } from '../../../adapters/telegram/diagnose.ts';
import { setUp, TOKEN } from './setup.ts';

test.each([
  [30, { status: 'warning', detail: expect.stringMatching(/no group context.*setprivacy/) }],
  [0, { status: 'ok', detail: expect.stringMatching(/^Privacy mode is on(?!.*context)/) }],
])('privacy mode is reported with group_context_messages = %i', async (groupContextMessages, expected) => {
  const { server } = await setUp();
  const environment = { apiUrl: server.url, mentionOnly: true, groupContextMessages, signal: AbortSignal.any([]) };
  expect(await Array.fromAsync(diagnoseAccount(TOKEN, undefined, environment))).toContainEqual(expected);
});
