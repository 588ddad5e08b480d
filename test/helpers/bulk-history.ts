import type { DatabaseInspector } from './database-inspector.ts';

/**
 * Copies each history row that contains `marker` `copyCount` times, and as many usage and audit rows of `userId`. The
 * copies have lower `seq` values than any real turn.
 */
export function multiplyUserRows(db: DatabaseInspector, userId: string, marker: string, copyCount: number): void {
  const numbers = `with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < ${copyCount})`;
  db.exec(`${numbers} insert into history (tenant, session_id, seq, speaker_id, messages, created_at)
    select tenant, session_id, -(seq * ${copyCount} + n), speaker_id, messages, created_at from history, numbers
    where messages like '%${marker}%'`);
  const usageColumns = 'session_id, provider, model, input_tokens, output_tokens, cached_tokens, estimated, own_key';
  db.exec(`${numbers} insert into usage (tenant, user_id, at, call_id, ${usageColumns})
    select tenant, user_id, at - n, call_id || n, ${usageColumns}
    from (select * from usage where user_id = '${userId}' limit 1) u, numbers`);
  const auditColumns = 'tenant, at, actor, channel, request_id, action, target, outcome';
  db.exec(`${numbers} insert into audit (${auditColumns}) select ${auditColumns}
    from (select * from audit where target = '${userId}' limit 1) a, numbers`);
}
