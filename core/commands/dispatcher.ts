import { StoreUnavailableError } from '../../store/engine.ts';
import type { Transaction } from '../../store/store.ts';
import { findClosestMatch } from '../common/closest-match.ts';
import { FoyerError } from '../common/errors.ts';
import type { Log } from '../common/log.ts';
import type { CommandSummary } from '../contracts/adapter.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { RequestFailure } from '../contracts/pending-request.ts';
import { ROLES, type Role } from '../contracts/roles.ts';
import { getCommandFormatter } from '../delivery/account.ts';
import { createReplySink } from '../delivery/reply-sink.ts';
import { appendErrorHint, describeUnknownCommand } from '../i18n/commands/hints.ts';
import { describeInternalError, SENT_PRIVATELY_TEXT } from '../i18n/conversation.ts';
import {
  createAccessDeniedError,
  createCommandUnavailableError,
  createDirectChatOnlyError,
  createUsageError,
} from '../i18n/errors/general.ts';
import { Refusal } from '../i18n/refusal.ts';
import { assertPermission, evaluateAccess } from '../identity/authorization.ts';
import { recordRefusal } from '../identity/refusal-log.ts';
import { executeOperation } from '../operations/execute.ts';
import type { OperationDependencies } from '../operations/operation.ts';
import { buildOutboundMessage, buildSystemContent } from '../queue/outbox.ts';
import { ADMINISTRATION_COMMANDS, consoleCommand } from './administration.ts';
import { BASIC_COMMANDS, moreCommand } from './basics.ts';
import type { ChatCommand, CommandContext, CommandRequest, CommandResult } from './command.ts';
import { CONFIRMATION_COMMANDS } from './confirmation.ts';
import { MEMBER_COMMANDS } from './members.ts';
import { MEMORY_COMMANDS } from './memories.ts';
import { PERSONAL_COMMANDS } from './personal.ts';
import { splitCommand } from './syntax.ts';
import { TOOL_COMMANDS } from './tools.ts';
import { USAGE_COMMANDS } from './usage.ts';
import { MENTION_COMMAND_TEXT, mentionCommand, startCommand } from './welcome.ts';
import { WORKSPACE_COMMANDS } from './workspaces.ts';

interface CommandDispatcherDependencies extends OperationDependencies {
  readonly log: Log;
  readonly extensions: { commands?: readonly ChatCommand[] };
}

export interface CommandInvocation extends Pick<ChatCommand, 'name' | 'immediate' | 'needsChatAdmin'> {
  usesExternalIo?: boolean;
  args: string;
  known: boolean;
}

type CommandOutcome = CommandResult & { failure?: RequestFailure };

/** State for reporting a refusal. It is shared between `/confirm` and the command that it runs. */
interface InvocationState {
  /** Refusals that an operation has already recorded. */
  auditedRefusals: Set<Refusal>;
  /** `authorizeCommand` has passed. */
  authorized: boolean;
}

function isListedForRole(command: ChatCommand, role: Role | undefined): boolean {
  const action = command.listingPermission ?? command.permission;
  return action === 'none' || evaluateAccess({ subject: { role }, action }).effect === 'allow';
}

function requireIdentity({ actor }: CommandRequest): IdentityContext {
  if (!actor.context) throw createAccessDeniedError(actor.denialReason);
  return actor.context;
}

/** Throws a `Refusal` unless the caller has the permission, and a private reply can be delivered privately. */
function authorizeCommand(request: CommandRequest, command: ChatCommand): void {
  const { account, envelope } = request;
  if (command.permission !== 'none' && !command.authorizedByOperation)
    assertPermission(requireIdentity(request).role, command.permission);
  if (command.private && !envelope.chat.direct && !account.adapter.privately?.(envelope.target))
    throw createDirectChatOnlyError();
}

/** Looks up the command that a message names, runs it, and sends the reply to the chat or privately. */
export class CommandDispatcher {
  readonly summaries: readonly CommandSummary[];
  readonly #dependencies: CommandDispatcherDependencies;
  readonly #commandsByName: ReadonlyMap<string, ChatCommand>;

  constructor(dependencies: CommandDispatcherDependencies) {
    const commands = [
      ...BASIC_COMMANDS,
      ...PERSONAL_COMMANDS,
      ...USAGE_COMMANDS,
      ...MEMORY_COMMANDS,
      ...WORKSPACE_COMMANDS,
      ...MEMBER_COMMANDS,
      ...TOOL_COMMANDS,
      ...ADMINISTRATION_COMMANDS,
      ...CONFIRMATION_COMMANDS,
      moreCommand,
      consoleCommand,
      startCommand,
      mentionCommand,
      ...(dependencies.extensions.commands ?? []),
    ];
    this.#dependencies = dependencies;
    this.#commandsByName = new Map(commands.map((command) => [command.name, command]));
    const duplicate = commands.find(
      (command) => !command.replaceable && this.#commandsByName.get(command.name) !== command,
    );
    if (duplicate) throw new FoyerError('command_taken', `There is already a command named /${duplicate.name}`);
    this.summaries = [...this.#commandsByName.values()]
      .filter((command) => !command.hidden)
      .map((command) => ({
        name: command.name,
        usage: command.usage,
        description: { ...command.description },
        leastRole: ROLES.find((role) => isListedForRole(command, role)) ?? 'owner',
      }));
  }

  parse(text: string): CommandInvocation | undefined {
    const parsed = text === MENTION_COMMAND_TEXT ? { name: mentionCommand.name, args: '' } : splitCommand(text);
    if (!parsed) return undefined;
    const { name, args } = parsed;
    const command = this.#commandsByName.get(name);
    const usesExternalIo = command?.usesExternalIo;
    return {
      name,
      args,
      known: Boolean(command),
      immediate: command?.immediate,
      needsChatAdmin: command?.needsChatAdmin,
      usesExternalIo:
        command?.needsChatAdmin || (typeof usesExternalIo === 'function' ? usesExternalIo(args) : usesExternalIo),
    };
  }

  async run(tx: Transaction, request: CommandRequest, invocation: CommandInvocation): Promise<void> {
    const { account, envelope, actor } = request;
    const { target } = envelope;
    const { language } = actor;
    let outcome: CommandOutcome;
    try {
      outcome = await tx.runInSavepoint(() => this.#invokeOrRefuse(tx, request, invocation));
    } catch (error) {
      if (error instanceof StoreUnavailableError) throw error;
      this.#dependencies.log.error({ error, tenant: actor.tenant, request_id: actor.requestId }, 'a command failed');
      outcome = { phrase: describeInternalError(actor.requestId), private: false, failure: { code: 'internal' } };
    }
    if (outcome.silent) return;
    const sink = createReplySink(account, envelope);
    const isPrivate = !target.direct && (outcome.private ?? this.#commandsByName.get(invocation.name)?.private);
    const replyTarget = isPrivate ? account.adapter.privately?.(target) : target;
    if (replyTarget?.chatId !== target.chatId) {
      const groupNotice = replyTarget ? SENT_PRIVATELY_TEXT : createDirectChatOnlyError().phrase;
      await sink.sendReply(tx, envelope, language, { content: buildSystemContent(groupNotice, language) });
    }
    if (!replyTarget) return;
    const { file, replaces, failure } = outcome;
    const message = { target: replyTarget, ...buildOutboundMessage(outcome, language), file, replaces, failure };
    if (outcome.anonymous) await account.dispatcher.enqueueMessage(tx, { tenant: actor.tenant }, message);
    else
      await sink.sendReply(
        tx,
        outcome.workspaceChanged ? { ...envelope, workspaceChangeNotice: undefined } : envelope,
        language,
        message,
      );
  }

  /** Returns a refusal as a result, so that its audit row is committed. */
  async #invokeOrRefuse(
    tx: Transaction,
    request: CommandRequest,
    invocation: CommandInvocation,
  ): Promise<CommandOutcome> {
    const { actor, account, envelope } = request;
    const state: InvocationState = { auditedRefusals: new Set(), authorized: false };
    try {
      return await this.#invoke(tx, request, invocation, state);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!state.auditedRefusals.has(error))
        await recordRefusal(tx, this.#dependencies, actor, error, { action: `/${invocation.name}` });
      const phrase = appendErrorHint(error, getCommandFormatter(account, envelope.chat.direct), actor);
      // An authorization failure reveals nothing private, and must not go to a direct chat that may not exist.
      const leavesChat = account.adapter.privately?.(envelope.target)?.chatId !== envelope.target.chatId;
      const failure = { code: error.code, kind: error.kind };
      return { phrase, failure, private: !state.authorized && leavesChat ? false : undefined };
    }
  }

  /** The API and the console take only some of Foyer's commands, and all of the embedding program's. */
  #isSupported({ account, envelope }: CommandRequest, name: string): boolean {
    return (
      createReplySink(account, envelope).supportsCommand(name) ||
      Boolean(this.#dependencies.extensions.commands?.some((own) => own.name === name))
    );
  }

  #listAvailableCommands(request: CommandRequest): ChatCommand[] {
    const role = request.actor.context?.role;
    return [...this.#commandsByName.values()].filter(
      (command) => !command.hidden && this.#isSupported(request, command.name) && isListedForRole(command, role),
    );
  }

  async #invoke(
    tx: Transaction,
    request: CommandRequest,
    { name, args }: CommandInvocation,
    state: InvocationState,
    confirmed = false,
  ): Promise<CommandResult> {
    const dependencies = this.#dependencies;
    const { actor, account, envelope } = request;
    const formatCommand = getCommandFormatter(account, envelope.chat.direct);
    const command = this.#commandsByName.get(name);
    if (!command) {
      const names = this.#listAvailableCommands(request).map((command) => command.name);
      const suggestion = findClosestMatch(name, names);
      return { phrase: describeUnknownCommand(suggestion && formatCommand(suggestion), formatCommand('help')) };
    }
    if (!this.#isSupported(request, name)) throw createCommandUnavailableError(formatCommand(name));
    authorizeCommand(request, command);
    state.authorized = true;

    const context: CommandContext = {
      ...request,
      tx,
      dependencies,
      args,
      words: args.split(/\s+/).filter(Boolean),
      workspace: actor.workspace.id,
      confirmed,
      formatCommand,
      listAvailableCommands: () => this.#listAvailableCommands(request),
      requireIdentity: () => requireIdentity(request),
      async executeOperation(operation, input) {
        const outcome = await executeOperation(tx, dependencies, actor, operation, input);
        if (outcome.ok) return outcome.result;
        state.auditedRefusals.add(outcome.refusal);
        throw outcome.refusal;
      },
      throwUsageError() {
        throw createUsageError(`${formatCommand(name)} ${command.usage ?? ''}`.trim());
      },
      runConfirmed: (text) => this.#invoke(tx, request, this.parse(text) ?? context.throwUsageError(), state, true),
    };
    return command.run(context);
  }
}
