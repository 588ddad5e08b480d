import { onTestFinished } from 'vitest';
import { createLog } from '../../core/common/log.ts';
import { Redactor } from '../../core/common/redactor.ts';
import { ManualClock } from '../../testing/manual-clock.ts';
import { RecordingHost } from '../helpers/recording-host.ts';

/**
 * Creates the adapter for an account's config table, not started, with a `RecordingHost` instead of core.
 * Its log has no redaction, so that tests detect leaked secrets.
 */
export async function createStandaloneAdapter(
  platform,
  { type: _, api_url, ...keys },
  { clock = new ManualClock(), commands = [], proxy } = {},
) {
  const logged = [];
  const log = createLog('debug', new Redactor(), (line) => logged.push(line));
  const environment = { account: 'bot', apiUrl: api_url?.replace(/\/$/, ''), proxy, clock, log };
  const adapter = await platform.create(platform.keys.parse(keys), environment);
  onTestFinished(() => adapter.stop());
  const host = new RecordingHost(commands);
  const restart = () => adapter.stop().then(() => adapter.start(host));
  return { adapter, host, clock, logged, restart, texts: () => host.messages.map(({ text }) => text) };
}
