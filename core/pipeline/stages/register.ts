import type { Transaction } from '../../../store/store.ts';
import type { AccountRegistry } from '../../accounts/account-registry.ts';
import type { Clock } from '../../common/clock.ts';
import { createRandomId } from '../../common/ids.ts';
import type { Config } from '../../config/config.ts';
import { getWorkspaceSettings } from '../../config/settings.ts';
import type { InboundMessage } from '../../contracts/inbound.ts';
import type { Target } from '../../contracts/outbound.ts';
import { parseLanguageCode } from '../../i18n/languages.ts';
import { registerSender } from '../../identity/registration.ts';
import type { RequestOrigin } from '../../identity/resolver.ts';
import { type Envelope, toQueuedMessage } from '../../queue/inbox.ts';
import type { Keyring } from '../../secrets/keyring.ts';
import type { TelemetryEmitter } from '../../telemetry/events.ts';
import { getTraceFields } from '../../telemetry/events.ts';
import type { RoutedMessage } from './route.ts';

export interface RegisterDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly steps: TelemetryEmitter;
  readonly accounts: AccountRegistry;
}

export interface RegisteredMessage extends RoutedMessage {
  /** `origin.denialReason` is set if the sender has no role in the workspace. */
  envelope: Envelope;
}

export function getReplyTarget({ chat, messageId, token, sender }: InboundMessage): Target {
  const userId = sender.kind === 'person' ? sender.id : undefined;
  return { chatId: chat.id, threadId: chat.threadId, direct: chat.direct, replyTo: messageId, userId, token };
}

function buildRequestOrigin(
  config: Config,
  { account: { settings }, message, route, invocation, sink: { policy } }: RoutedMessage,
): RequestOrigin {
  const { sender, chat } = message;
  const scopeId = chat.places[0] ?? `${settings.channel}:${chat.id}`;
  return {
    tenant: route.workspace.tenant,
    account: settings.name,
    channel: settings.channel,
    userId: sender.id,
    requestId: policy.requestId ?? createRandomId(16),
    audience: chat.direct ? { kind: 'direct' } : { kind: 'group', place: scopeId, trusted: route.trusted },
    bindingEpoch: chat.direct ? undefined : (route.bindingEpoch ?? null),
    workspaceRestricted: settings.workspace !== undefined || policy.isWorkspaceFixed || undefined,
    outsider: sender.outsider,
    language: parseLanguageCode(sender.language) ?? getWorkspaceSettings(config, route.workspace).language,
    sender: invocation && sender,
    model: policy.model,
  };
}

/** Registers the sender in the routed workspace, and builds the envelope. */
export async function registerMessage(
  tx: Transaction,
  dependencies: RegisterDependencies,
  routed: RoutedMessage,
): Promise<RegisteredMessage> {
  const { steps, clock } = dependencies;
  const { message, route, receivedAt, pendingRequest } = routed;
  const { sender, chat } = message;
  const origin = buildRequestOrigin(dependencies.config, routed);
  tx.afterCommit(() =>
    steps.record({ name: 'intake', ...getTraceFields(origin), startedAt: receivedAt, endedAt: clock.now() }),
  );
  const { channel, requestId } = origin;
  origin.denialReason = await registerSender(tx, dependencies, route, sender, { channel, requestId });
  const envelope = { origin, target: getReplyTarget(message), chat, ...toQueuedMessage(message), pendingRequest };
  return { ...routed, envelope: { ...envelope, sentAt: message.sentAt } };
}
