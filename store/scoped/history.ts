import { sql } from 'kysely';
import { defineScopedQuery, type Scoped, type TenantScope } from '../query.ts';

type BySession = Scoped<{ sessionId: string }>;

/** `seq` is the inbox id of the turn's message. */
export interface HistoryRow {
  seq: number;
  messages: string;
}

const selectRecentTurns = defineScopedQuery((db, p: BySession & { limit: number }) =>
  db
    .selectFrom('history')
    .select(['seq', 'messages', 'created_at'])
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId)
    .where(
      'seq',
      '>',
      db
        .selectFrom('sessions')
        .select('history_after')
        .where('tenant', '=', p.tenant)
        .where('session_id', '=', p.sessionId),
    )
    // A purge job may not have deleted an erased user's turns yet.
    .where(sql<boolean>`(speaker_id is null or not exists (select 1 from purge_jobs j
      where j.tenant = ${p.tenant} and j.user_id = history.speaker_id and j.last_history_seq >= history.seq))`)
    .orderBy('seq', 'desc')
    .limit(p.limit),
);

const insertTurn = defineScopedQuery((db, p: BySession & HistoryRow & { speakerId: string | undefined; now: number }) =>
  db.insertInto('history').values({
    tenant: p.tenant,
    session_id: p.sessionId,
    seq: p.seq,
    speaker_id: p.speakerId,
    messages: p.messages,
    created_at: p.now,
  }),
);

const resetWindow = defineScopedQuery((db, p: BySession) =>
  db
    .updateTable('sessions')
    .set((eb) => ({
      summary: null,
      history_after: eb.fn.coalesce(
        db
          .selectFrom('history')
          .select((row) => row.fn.max('seq').as('seq'))
          .where('tenant', '=', p.tenant)
          .where('session_id', '=', p.sessionId),
        'history_after',
      ),
    }))
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId),
);

const selectSummary = defineScopedQuery((db, p: BySession) =>
  db.selectFrom('sessions').select('summary').where('tenant', '=', p.tenant).where('session_id', '=', p.sessionId),
);

const updateSummary = defineScopedQuery((db, p: BySession & { text: string; through: number }) =>
  db
    .updateTable('sessions')
    .set({ summary: p.text, history_after: p.through })
    .where('tenant', '=', p.tenant)
    .where('session_id', '=', p.sessionId),
);

/** Held by each write that deletes turns or stores a summary, so that no summary outlives a turn that it covers. */
export function lockSummaries({ connection, tenant }: TenantScope): Promise<void> {
  return connection.acquireLock(`summaries ${tenant}`);
}

/** One session's turns. */
export class HistoryRepository {
  readonly #scope: TenantScope;
  readonly #sessionId: string;

  constructor(scope: TenantScope, sessionId: string) {
    this.#scope = scope;
    this.#sessionId = sessionId;
  }

  /** Newest first. */
  listRecent(limit: number): Promise<Array<HistoryRow & { created_at: number }>> {
    return selectRecentTurns(this.#scope, { sessionId: this.#sessionId, limit });
  }

  async append(turn: HistoryRow & { speakerId: string | undefined; now: number }): Promise<void> {
    await insertTurn(this.#scope, { sessionId: this.#sessionId, ...turn });
  }

  async getSummary(): Promise<string | undefined> {
    return (await selectSummary(this.#scope, { sessionId: this.#sessionId }))[0]?.summary ?? undefined;
  }

  /** Call before checking that the turns of a summary still exist. */
  lockSummary(): Promise<void> {
    return lockSummaries(this.#scope);
  }

  /** Stores `text` as the summary that replaces the turns up to the `seq` `through`. */
  async saveSummary(text: string, through: number): Promise<void> {
    await updateSummary(this.#scope, { sessionId: this.#sessionId, text, through });
  }

  /** Hides all existing turns and the summary from the model. The turns remain in the store and in exports. */
  async resetWindow(): Promise<void> {
    await resetWindow(this.#scope, { sessionId: this.#sessionId });
  }
}
