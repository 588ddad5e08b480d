import type { TenantScope } from '../query.ts';
import { ActivityRepository } from './activity.ts';
import { ApiReplyRepository } from './api-replies.ts';
import { ApprovalRepository } from './approvals.ts';
import { AudienceMoveRepository } from './audience-moves.ts';
import { AuditLogRepository } from './audit-log.ts';
import { ConfirmationRepository } from './confirmations.ts';
import { TenantDataExport } from './data-export.ts';
import { TenantDataLifecycle } from './data-lifecycle.ts';
import { DocumentRepository } from './documents.ts';
import { ExternalMemoryIndex } from './external-memory-index.ts';
import { GroupContextRepository } from './group-messages.ts';
import { HistoryRepository } from './history.ts';
import { InviteRepository } from './invites.ts';
import { LedgerRepository } from './ledger.ts';
import { MemberRepository } from './members.ts';
import { MemoryRepository, UnindexedMemoryRepository } from './memories.ts';
import { PendingImportRepository } from './pending-imports.ts';
import { PurgeRepository } from './purge.ts';
import { ReminderRepository, requestWorkspaceTimezoneCheck } from './reminders.ts';
import { SecretRepository } from './secrets.ts';
import { SessionRepository } from './sessions.ts';
import { StorageUsageRepository } from './storage-usage.ts';

/** One workspace's repositories. None of them can access another workspace's rows. */
export class TenantRepositories {
  readonly #scope: TenantScope;

  constructor(scope: TenantScope) {
    this.#scope = scope;
  }

  get members(): MemberRepository {
    return new MemberRepository(this.#scope);
  }

  get sessions(): SessionRepository {
    return new SessionRepository(this.#scope);
  }

  get groupContext(): GroupContextRepository {
    return new GroupContextRepository(this.#scope);
  }

  get invites(): InviteRepository {
    return new InviteRepository(this.#scope);
  }

  get secrets(): SecretRepository {
    return new SecretRepository(this.#scope);
  }

  get audit(): AuditLogRepository {
    return new AuditLogRepository(this.#scope);
  }

  get lifecycle(): TenantDataLifecycle {
    return new TenantDataLifecycle(this.#scope);
  }

  get pendingImports(): PendingImportRepository {
    return new PendingImportRepository(this.#scope);
  }

  get audienceMoves(): AudienceMoveRepository {
    return new AudienceMoveRepository(this.#scope);
  }

  get purge(): PurgeRepository {
    return new PurgeRepository(this.#scope);
  }

  get approvals(): ApprovalRepository {
    return new ApprovalRepository(this.#scope);
  }

  get documents(): DocumentRepository {
    return new DocumentRepository(this.#scope);
  }

  get externalMemories(): ExternalMemoryIndex {
    return new ExternalMemoryIndex(this.#scope);
  }

  get dataExport(): TenantDataExport {
    return new TenantDataExport(this.#scope);
  }

  get storage(): StorageUsageRepository {
    return new StorageUsageRepository(this.#scope);
  }

  get unindexedMemories(): UnindexedMemoryRepository {
    return new UnindexedMemoryRepository(this.#scope);
  }

  get ledger(): LedgerRepository {
    return new LedgerRepository(this.#scope);
  }

  memories(userId: string, audience: string): MemoryRepository {
    return new MemoryRepository(this.#scope, { userId, audience });
  }

  reminders(userId: string): ReminderRepository {
    return new ReminderRepository(this.#scope, userId);
  }

  /** As `ReminderRepository.requestTimezoneCheck`, for every user's reminders in `timezone`. */
  requestTimezoneCheck(timezone: string, now: number): Promise<void> {
    return requestWorkspaceTimezoneCheck(this.#scope, timezone, now);
  }

  apiReplies(userId: string): ApiReplyRepository {
    return new ApiReplyRepository(this.#scope, userId);
  }

  activity(userId: string): ActivityRepository {
    return new ActivityRepository(this.#scope, userId);
  }

  confirmations(userId: string): ConfirmationRepository {
    return new ConfirmationRepository(this.#scope, userId);
  }

  history(sessionId: string): HistoryRepository {
    return new HistoryRepository(this.#scope, sessionId);
  }
}

/** A store that is restricted to one workspace. */
export interface ScopedStore {
  read<T>(work: (repositories: TenantRepositories) => Promise<T>): Promise<T>;
  write<T>(work: (repositories: TenantRepositories) => Promise<T>): Promise<T>;
}
