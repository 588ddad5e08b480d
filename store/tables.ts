import type { Generated } from 'kysely';

export type StoredRole = 'owner' | 'admin' | 'member' | 'guest';

/** How a user was admitted, which decides where the membership holds and which documents it reads. */
export type MembershipSource = 'assigned' | 'invited' | 'team' | 'binding' | 'first_contact';

/**
 * Tables that belong to a workspace. `tenant` is the workspace's random key, not its id: an id can be reused
 * after a delete, a key cannot. Times are epoch milliseconds, flags are 0 or 1, and JSON is text.
 */
export interface TenantTables {
  memberships: {
    tenant: string;
    user_id: string;
    /**
     * Null when the row holds only the profile of a user whose role comes from a grant or from cross-workspace access.
     */
    role: StoredRole | null;
    /** When the role was last assigned explicitly. Older invites cannot override that assignment. */
    assigned_at: number | null;
    /** JSON: the profile that the platform last reported. */
    seen: string;
    /** In lower case, for looking up a user by `@handle`. */
    handle: string | null;
    /** JSON: the profile values set for this membership. */
    profile: string;
    created_at: number;
    source: MembershipSource;
    /** With source `team`: the team's scope id. */
    team: string | null;
    /** With source `team`: the pinned account that the team installed, or null if the team's binding admitted the user. */
    team_account: string | null;
  };
  /** The bindings that admitted a user, by `bindings.epoch`, and the role that each gave. A row lapses with its epoch. */
  admissions: { tenant: string; user_id: string; epoch: string; role: 'member' | 'guest' };
  /** The role that a user was last lowered to. `user_id` becomes a keyed hash when the user is erased. */
  demotions: { tenant: string; user_id: string; role: StoredRole; demoted_at: number };
  /** Users who were removed from the workspace. `user_id` becomes a keyed hash when the user is erased. */
  /** `was_member` is 0 for a user who was removed before their first contact. */
  removals: { tenant: string; user_id: string; removed_at: number; was_member: number };
  /** The rate-limit counters of every sender, with or without a membership. */
  activity: {
    tenant: string;
    user_id: string;
    last_seen_at: number;
    minute_start: number;
    minute_count: number;
    hour_start: number;
    hour_count: number;
    /** JSON: the user's last refusal, which `/why` shows. */
    refusal: string | null;
  };
  sessions: {
    tenant: string;
    session_id: string;
    account: string;
    chat_id: string;
    thread_id: string;
    /** The user, in a direct chat; empty in a group. */
    owner_id: string;
    /** Identifies the group's bindings at creation, so that rebinding starts a new session. */
    epoch: string;
    /** Turns up to this `seq` are no longer shown to the model. */
    history_after: number;
    /** The summary that replaces the turns up to `history_after`. */
    summary: string | null;
    /** When `/new` was last run. Group context excludes earlier messages. */
    reset_at: number | null;
    last_message_id: string | null;
    last_message_at: number | null;
    /** From this send time on, a message in the thread needs a mention. */
    unfollowed_at: number | null;
    created_at: number;
  };
  /** One row is one whole turn, so no history window can separate a tool call from its result. */
  history: {
    tenant: string;
    session_id: string;
    seq: number;
    /** The message's author. Null in a direct chat. */
    speaker_id: string | null;
    /** JSON: the turn's model messages. */
    messages: string;
    created_at: number;
  };
  /** Unaddressed group messages, kept for a day as group context. */
  group_messages: {
    tenant: string;
    account: string;
    chat_id: string;
    thread_id: string;
    message_id: string;
    /** As `sessions.epoch`, when the message was received. */
    epoch: string;
    /** Null if the writer is not a person. */
    user_id: string | null;
    writer_name: string;
    sent_at: number;
    /** Epoch microseconds. Orders messages with the same `sent_at`. */
    received_micros: number;
    /** Empty if an edit left nothing to read. */
    text: string;
  };
  /** Unanswered messages. A finished row is deleted; its deduplication key stays in `receipts`. */
  inbox: {
    id: Generated<number>;
    tenant: string;
    account: string;
    /** The partition key, which identifies the conversation. Rows of one partition run one at a time, in id order. */
    lane: string;
    user_id: string;
    session_id: string | null;
    node_id: string;
    kind: 'turn' | 'command' | 'summary';
    payload: string;
    album_id: string | null;
    /** The adapter's handle of the streamed preview that the reply must replace. */
    preview: string | null;
    /** JSON: the steps taken so far, so that a tool call is never run twice. */
    journal: string | null;
    /** While set, the turn is suspended for an approval, and no node claims its partition. */
    parked_until: number | null;
    /** How many nodes crashed while they may have been running the row. */
    crash_count: Generated<number>;
    /** The node that is running the row. Recorded only once `crash_count` is positive. */
    started_node_id: string | null;
    /** The node of the latest counted crash. */
    crashed_node_id: string | null;
    /** 1 if the crashes are attributed to this row, which must then not run again. */
    blamed: Generated<0 | 1>;
    /** When the row was dead-lettered. No node claims it afterwards. */
    dead_at: number | null;
    not_before: number;
    created_at: number;
  };
  /** Pending and failed replies. */
  outbox: {
    id: Generated<number>;
    tenant: string;
    account: string;
    chat_id: string;
    user_id: string | null;
    node_id: string;
    /** A `held` row has exhausted the platform's reply quota, and waits for the chat's next message. */
    state: 'pending' | 'held' | 'failed';
    payload: string;
    parts_sent: number;
    /** On an approval request: the inbox row of its turn, whose end withdraws the request. */
    approval_inbox_id: number | null;
    attempts: number;
    last_error: string | null;
    not_before: number;
    created_at: number;
  };
  bindings: {
    /** Null once unbound: the row stays so that `epoch` keeps changing. */
    tenant: string | null;
    place: string;
    /** The pinned account that created the binding and to which alone it applies. Empty for a shared binding. */
    account: string;
    first_contact: 'member' | 'guest' | 'invite' | null;
    epoch: string;
    /** When `epoch` last changed. */
    changed_at: number;
  };
  invites: {
    tenant: string;
    invite_id: string;
    code_hash: string;
    role: StoredRole;
    uses_left: number;
    /** Null for the operator. */
    issuer_id: string | null;
    /** 1 for a bootstrap invite, which is printed at start-up and valid only while the workspace has no Owner. */
    founding: number;
    created_at: number;
    expires_at: number;
  };
  confirmations: { tenant: string; id: string; user_id: string; account: string; command: string; expires_at: number };
  secrets: { tenant: string; key: string; name: string; sealed: string; updated_at: number };
  memories: {
    tenant: string;
    user_id: string;
    /** `direct`, or the scope id of the group where the memory was stored. */
    audience: string;
    key: string;
    value: string;
    updated_at: number;
    /** The memory's search index. Null until a memory that predates this column is indexed. */
    signature: string | null;
  };
  /**
   * Users with memories in the workspace's own database. `home` is that database's id. `changes` is incremented before
   * and after each write.
   */
  memory_holders: { tenant: string; user_id: string; home: string; changes: number };
  documents: {
    tenant: string;
    name: string;
    public: number;
    characters: number;
    added_at: number;
    /** The file that it was read from. Null for an upload, and for a document stored before this column. */
    source_path: string | null;
    /** Selects its rows in `passages`. Empty while `passage_terms` is its index. */
    version: string;
    /** 0 if it must be reindexed. */
    indexed: number;
    /** The size of its passages and postings when it was indexed. */
    stored_bytes: number;
  };
  /** Also has the versions that are being staged or deleted. */
  passages: { tenant: string; name: string; version: string; position: number; text: string };
  /** The index of the documents that predate `index_segments`. Rows are only read and deleted. */
  passage_terms: { tenant: string; term: string; name: string; position: number; weight: number };
  /** Owns invisible rows: its segments, and the passages of `name` and `version`. They are deleted once it expires. */
  index_jobs: { tenant: string; job_id: string; name: string | null; version: string | null; expires_at: number };
  index_segments: {
    tenant: string;
    segment_id: string;
    /** Null while the segment is searchable. */
    job_id: string | null;
    public: number;
    shard_bits: number;
    passage_count: number;
    posting_count: number;
  };
  /** Maps consecutive ordinals of a segment to consecutive passages of a document. */
  index_ranges: {
    tenant: string;
    segment_id: string;
    first_ordinal: number;
    passage_count: number;
    name: string;
    version: string;
    first_position: number;
    /** 1 once the version has been removed or replaced. */
    removed: number;
  };
  /** A segment's packed postings. core/memory/segment-format.ts defines `block_id` and `data`. */
  index_blocks: { tenant: string; segment_id: string; block_id: number; data: string };
  /** The bytes of a user's memories. With an empty `user_id`, those of all memories and documents. */
  storage_usage: { tenant: string; user_id: string; bytes: number };
  reminders: {
    tenant: string;
    reminder_id: string;
    user_id: string;
    audience: string;
    account: string;
    /** JSON: the sender and chat of the message that set the reminder. */
    origin: string;
    text: string;
    cron: string | null;
    /** The timezone for which `due_at` was computed. */
    timezone: string;
    /** 1 if the schedule is in the owner's local time, and so follows their timezone. 0 for a fixed instant. */
    is_local_time: number;
    due_at: number;
    /** Equals `due_at`, unless the reminder is deferred by a limit, paused, or waits for a timezone check. */
    not_before: number;
  };
  approvals: {
    tenant: string;
    approval_id: string;
    inbox_id: number;
    user_id: string;
    tool: string;
    arguments: string;
    approver: 'caller' | 'admins';
    /** `Approval` in scoped/approvals.ts describes each. */
    state:
      | 'pending'
      | 'approved'
      | 'deferred'
      | 'started'
      | 'denied'
      | 'expired'
      | 'withdrawn'
      | 'stopped'
      | 'forbidden'
      | 'changed'
      | 'unavailable';
    expires_at: number;
  };
  /**
   * Running totals for the budgets. Costs are in billionths of a dollar. `tokens` and `cost` include the `held_`
   * amounts.
   */
  spend: {
    tenant: string;
    /** A UTC day or month: `2027-01-31`, `2027-01`. */
    period: string;
    /** Empty for the workspace's own total. */
    user_id: string;
    tokens: number;
    cost: number;
    held_tokens: number;
    held_cost: number;
    warned: number;
  };
  /** Model calls in flight. `terms` is JSON. */
  reservations: { tenant: string; call_id: string; user_id: string; node_id: string; terms: string };
  usage: {
    tenant: string;
    user_id: string;
    at: number;
    call_id: string;
    session_id: string;
    provider: string;
    model: string;
    input_tokens: number;
    output_tokens: number;
    cached_tokens: number;
    /** Null when the model has no price. */
    cost: number | null;
    /** 1 if the provider reported no usage. */
    estimated: number;
    /** 1 if the call used the workspace's own provider key. */
    own_key: number;
  };
  /** An operator's key has the empty tenant, and the user id `operator`. */
  api_keys: {
    tenant: string;
    key_id: string;
    key_hash: string;
    user_id: string;
    created_at: number;
    expires_at: number | null;
  };
  /** The status of HTTP requests, by the hash of their `Idempotency-Key` or by request id. `reply` is JSON. */
  api_replies: {
    tenant: string;
    user_id: string;
    key_hash: string;
    request_hash: string;
    reply: string;
    created_at: number;
  };
  /** The console's one-time links and the sessions that they open. `stamp` is JSON. The operator's have the empty tenant. */
  sign_ins: {
    tenant: string;
    token_hash: string;
    kind: 'link' | 'session';
    user_id: string;
    stamp: string;
    expires_at: number;
  };
  audit: {
    id: Generated<number>;
    tenant: string;
    at: number;
    actor: string;
    channel: string;
    request_id: string;
    action: string;
    target: string | null;
    outcome: 'ok' | 'refused' | 'failed';
    /** Roles, key names and reasons; never message text or a value that someone typed. */
    detail: string | null;
  };
  /** The groups whose memories are being moved to a new scope id, in the order of `position`. */
  audience_moves: { tenant: string; position: number; from_audience: string; to_audience: string };
  /** The rows of an accepted import that are still to be applied. `profile` is JSON. */
  pending_imports: { tenant: string; user_id: string; role: StoredRole; profile: string };
  /** An erasure or a deletion whose rows are unreadable, but not all removed yet. */
  purge_jobs: {
    tenant: string;
    job_id: string;
    /** Null for the deletion of the workspace. */
    user_id: string | null;
    /** Replaces `user_id` in usage rows. */
    pseudonym: string;
    /** Rows after these four positions were written after the erasure, and are kept. */
    last_history_seq: number;
    last_usage_at: number;
    last_audit_id: number;
    last_memory_at: number;
    /** The account and the outbox payload of the confirmation to send at the end. */
    notice_account: string | null;
    notice_payload: string | null;
  };
}

/** Tables that belong to no workspace. */
export interface GlobalTables {
  migrations: { name: string; applied_at: number };
  meta: { key: string; value: string };
  /** All workspaces, including deleted ones, so that their audit rows can still show a workspace id. */
  workspaces: {
    tenant: string;
    workspace_id: string;
    origin: 'operator' | 'chat';
    created_by: string | null;
    /** JSON: the stored settings layers. */
    settings: string;
    created_at: number;
    deleted_at: number | null;
  };
  users: {
    user_id: string;
    /** JSON: profile values that all their memberships inherit. */
    defaults: string;
    chosen_tenant: string | null;
    /** 1 if the next reply in a direct chat must name the chosen workspace. */
    announce: number;
    /**
     * A workspace that the user was assigned to without being moved. The next reply in a direct chat offers the switch.
     */
    offered_tenant: string | null;
    created_at: number;
  };
  /** Deduplication keys: hashes of the keys of received messages. They identify no user. */
  receipts: { id: Generated<number>; key_hash: string; received_at: number };
  /** The erasures of the last day. `user_hash` is a pseudonym, in the one workspace or in the whole deployment. */
  erasures: { user_hash: string; erased_at: number };
  /** Reply quota usage for each recent message. `chat_key` is a hash, so rows identify no user. */
  allowances: { chat_key: string; message_id: string; token: string | null; used: number; granted_at: number };
  nodes: { node_id: string; host: string; pid: number; started_at: number; expires_at: number };
  account_leases: { account: string; node_id: string };
  /** Holds a row only inside a transaction that may change the audit log. */
  audit_unlock: { reason: string };
}

export type Tables = TenantTables & GlobalTables;
