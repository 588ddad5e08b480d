import type { z } from 'zod';
import type { Transaction } from '../../store/store.ts';
import type { InboxRow } from '../../store/unscoped/inbox.ts';
import type { IdentityContext } from '../contracts/identity-context.ts';
import type { OutboundFile } from '../contracts/outbound.ts';
import type { Permission } from '../contracts/roles.ts';
import type { Account } from '../delivery/account.ts';
import type { CommandFormatter, LocalizedText } from '../i18n/localized-text.ts';
import type { Actor, Operation, OperationDependencies } from '../operations/operation.ts';
import type { Envelope } from '../queue/inbox.ts';
import type { SystemMessage } from '../queue/outbox.ts';

export type PersonActor = Extract<Actor, { kind: 'person' }>;

/** The account, message and sender of a command. */
export interface CommandRequest {
  account: Account;
  envelope: Envelope;
  actor: PersonActor;
  worker: {
    cancelTurn(tx: Transaction, row: InboxRow): Promise<void>;
    adoptUnassignedRows(tx: Transaction, account: string): Promise<void>;
  };
}

export interface CommandContext extends CommandRequest {
  tx: Transaction;
  dependencies: OperationDependencies;
  /** The text after the command's name. */
  args: string;
  words: string[];
  /** The caller's workspace id. */
  workspace: string;
  formatCommand: CommandFormatter;
  /** The commands that the caller may use. */
  listAvailableCommands(): ChatCommand[];
  /** The caller's identity context. Throws a `Refusal` if they have no role in the workspace. */
  requireIdentity(): IdentityContext;
  /** Throws the operation's refusal, already audited. */
  executeOperation<Schema extends z.ZodObject, Result>(
    operation: Operation<Schema, Result>,
    input: z.input<Schema>,
  ): Promise<Result>;
  /** Throws a refusal that shows how to use the command. */
  throwUsageError(): never;
  /** Runs `text` as a command that the caller has confirmed. */
  runConfirmed(text: string): Promise<CommandResult>;
  confirmed: boolean;
}

export interface CommandResult extends SystemMessage {
  file?: OutboundFile;
  replaces?: string;
  /** Overrides the command's own `private`. */
  private?: boolean;
  /** The reply names the workspace that the caller just entered, so a pending workspace change notice is dropped. */
  workspaceChanged?: boolean;
  /** No reply is sent. */
  silent?: boolean;
  /** The reply is stored without the caller's id, because their data was just deleted. */
  anonymous?: boolean;
}

/**
 * A chat interface to operations: it parses arguments and formats results. It runs inside one write transaction, and
 * never calls the model.
 */
export interface ChatCommand {
  name: string;
  usage?: string;
  /** Replaces `usage` in `/help`, for commands with forms that only some callers may use. */
  getUsage?(context: CommandContext): Promise<string | undefined>;
  description: LocalizedText;
  /** Checked before `run`, and filters `/help` and menus. `none` requires no role. */
  permission: Permission | 'none';
  /** Replaces `permission` as the filter of `/help` and menus. */
  listingPermission?: Permission;
  /** In a group, the reply is visible to the caller only. */
  private?: boolean;
  /** Runs at ingestion, ahead of queued messages, so that it can cancel them or change the routing of later ones. */
  immediate?: boolean;
  /** Its operation checks the permission, in the workspace that the command names. */
  authorizedByOperation?: boolean;
  /** Before `run`, the platform is queried for whether the caller administers the chat. */
  needsChatAdmin?: boolean;
  /** It may wait for a tenant database or a snapshot, so it never runs in the transaction that ingests messages. */
  usesExternalIo?: boolean | ((args: string) => boolean);
  /** Left out of `/help` and menus. */
  hidden?: boolean;
  /** The embedding program may define a command of the same name, which then runs instead. */
  replaceable?: boolean;
  run(context: CommandContext): Promise<CommandResult>;
}
