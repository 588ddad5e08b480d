import { describeError } from '../../core/common/errors.ts';
import type { DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { SlackApiClient, SlackTransport } from './api-client.ts';
import { SlackApiError } from './errors.ts';
import type { SlackConfig } from './platform.ts';

/** Must match docs/slack-manifest.yaml. */
const REQUIRED_SCOPES = [
  'app_mentions:read',
  'channels:history',
  'channels:read',
  'chat:write',
  'commands',
  'files:read',
  'files:write',
  'groups:history',
  'groups:read',
  'im:history',
  'im:read',
  'im:write',
  'mpim:history',
  'mpim:read',
  'users:read',
];

/** The messages that are hidden without each scope, and the bot event that delivers them. */
const MESSAGE_SCOPES = [
  { scope: 'channels:history', event: 'message.channels', hidden: 'group context and follow-ups in public channels' },
  { scope: 'groups:history', event: 'message.groups', hidden: 'group context and follow-ups in private channels' },
  { scope: 'mpim:history', event: 'message.mpim', hidden: 'group context and follow-ups in group DMs' },
  { scope: 'im:history', event: 'message.im', hidden: 'direct messages' },
];

function checkScopes(granted: string[] | undefined): DiagnosticResult {
  if (!granted) {
    return { status: 'warning', detail: "Slack did not list the scopes. Compare the app's with slack-manifest.yaml" };
  }
  const missing = REQUIRED_SCOPES.filter((scope) => !granted.includes(scope));
  if (missing.length === 0) {
    const events = MESSAGE_SCOPES.map(({ event }) => event).join(', ');
    return {
      status: 'ok',
      detail: `It has every scope. A bot token cannot list event subscriptions: if only mentions are answered, subscribe to ${events}`,
    };
  }
  const effects = MESSAGE_SCOPES.filter(({ scope }) => missing.includes(scope)).map(
    ({ scope, event, hidden }) => ` Without ${scope} and the bot event ${event}, ${hidden} are hidden.`,
  );
  return {
    status: 'failed',
    detail: `It lacks the scopes ${missing.join(', ')}.${effects.join('')} Add the scopes under OAuth & Permissions, and reinstall the app`,
  };
}

export async function* diagnoseAccount(
  config: SlackConfig,
  { apiUrl, proxy, clock, signal }: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  const options = new SlackTransport(proxy, apiUrl).createClientOptions(signal);
  try {
    const { user, team, team_id, response_metadata } = await new SlackApiClient(
      config.bot_token,
      options,
      clock,
    ).auth.test();
    yield { status: 'ok', detail: `The bot token is that of @${user} in ${team ?? team_id}` };
    yield checkScopes(response_metadata?.scopes);
  } catch (error) {
    if (error instanceof SlackApiError) yield { status: 'failed', detail: describeError(error) };
    else throw error;
  }
  if (!config.app_token) return;
  // Does not connect to the returned URL: Slack would route some events to that connection.
  await new SlackApiClient(config.app_token, options, clock).apps.connections.open();
  yield { status: 'ok', detail: 'The app token may open Socket Mode' };
}
