import type { SessionKey } from '../../../store/scoped/sessions.ts';
import type { Transaction } from '../../../store/store.ts';
import type { User } from '../../../store/unscoped/users.ts';
import type { AccountRegistry } from '../../accounts/account-registry.ts';
import type { CommandDispatcher, CommandInvocation } from '../../commands/dispatcher.ts';
import { getPartitionKey, type InboundMessage, type Person } from '../../contracts/inbound.ts';
import type { Account } from '../../delivery/account.ts';
import type { ReplySink } from '../../delivery/reply-sink.ts';
import { type Route, resolveRoute } from '../../identity/routing.ts';
import { findUsableInvite } from '../../operations/invites.ts';
import type { Envelope } from '../../queue/inbox.ts';
import type { Keyring } from '../../secrets/keyring.ts';
import { type BatchDependencies, continuesWaitingMessage } from '../batching.ts';

export interface RouteDependencies extends BatchDependencies {
  readonly keyring: Keyring;
  readonly accounts: AccountRegistry;
}

/** A message that has passed the filter. */
export interface ReceivedMessage<Message = InboundMessage & { sender: Person }>
  extends Pick<Envelope, 'pendingRequest'> {
  account: Account;
  message: Message;
  receivedAt: number;
  sink: ReplySink;
}

export interface RoutedMessage extends ReceivedMessage {
  route: Route;
  /** Undefined on first contact. */
  user: User | undefined;
  invocation: CommandInvocation | undefined;
  partitionKey: string;
  sessionKey: SessionKey;
  existingSessionId: string | undefined;
}

function parseCommand(commands: CommandDispatcher, { message, sink }: ReceivedMessage): CommandInvocation | undefined {
  const { commandParsing } = sink.policy;
  const invocation = commandParsing === 'none' || message.forward ? undefined : commands.parse(message.text);
  return commandParsing === 'all' || invocation?.known ? invocation : undefined;
}

/** A valid `/join` from a non-member of the default route's workspace runs in the invite's, so it stores no row there. */
async function routeJoinCommand(
  tx: Transaction,
  dependencies: RouteDependencies,
  defaultRoute: Route,
  userId: string,
  { args }: CommandInvocation,
): Promise<Route> {
  const { tenant } = defaultRoute.workspace;
  const [code = ''] = args.trim().split(/\s+/);
  const workspace = (await findUsableInvite(tx, dependencies, code, userId))?.workspace;
  if (!workspace || workspace.tenant === tenant || (await tx.workspace(tenant).members.find(userId)))
    return defaultRoute;
  // `blocked` prevents automatic registration: the command grants the role.
  return { workspace, enrollmentPolicy: 'choose', blocked: 'lost', epoch: '', trusted: false };
}

/** Resolves the workspace and the session. Undefined if the chat has no route or the message does not address the bot. */
export async function routeMessage(
  tx: Transaction,
  dependencies: RouteDependencies,
  commands: CommandDispatcher,
  received: ReceivedMessage,
): Promise<RoutedMessage | undefined> {
  const { message, account, sink } = received;
  const { sender, chat, addressed } = message;
  const { settings } = account;
  const user = await tx.users.findUser(sender.id);
  const defaultRoute = await resolveRoute(tx, dependencies.config, settings, message, user);
  const invocation = parseCommand(commands, received);
  if (!defaultRoute || (defaultRoute.blocked === 'silent' && invocation?.name !== 'bind')) return undefined;
  const isJoin = invocation?.name === 'join' && settings.workspace === undefined && !sink.policy.isWorkspaceFixed;
  const route = isJoin ? await routeJoinCommand(tx, dependencies, defaultRoute, sender.id, invocation) : defaultRoute;

  const sessionKey = {
    account: settings.name,
    chatId: chat.id,
    // Conversations with client-supplied history have separate partitions, but share one session.
    threadId: sink.policy.clientHistory ? '' : (chat.threadId ?? ''),
    ownerId: chat.direct ? sender.id : '',
    epoch: route.epoch,
  };
  const existingSessionId = await tx.workspace(route.workspace.tenant).sessions.find(sessionKey);
  const partitionKey = getPartitionKey(settings.name, chat);
  const routed = { ...received, route, user, invocation, partitionKey, sessionKey, existingSessionId };
  const isFollowUp = addressed === 'in-known-thread' && existingSessionId !== undefined;
  if (chat.direct || addressed === true || isFollowUp || !settings.mentionOnly) return routed;
  return !invocation && (await continuesWaitingMessage(tx, dependencies, routed)) ? routed : undefined;
}
