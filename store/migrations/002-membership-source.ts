import { confineToTenant, type Migration } from './migration.ts';

// `cross join` fixes SQLite's join order. Without statistics it would scan a workspace's rows once for each member.

const rankRole = (role: string): string =>
  `case ${role} when 'guest' then 1 when 'member' then 2 when 'admin' then 3 when 'owner' then 4 end`;

const selectMemberAudit = (action: string): string =>
  `from audit a where a.tenant = memberships.tenant and a.target = memberships.user_id
    and a.action = '${action}' and a.outcome = 'ok' and a.at >= memberships.created_at`;

/** A session's `created_at` is no later than that of the membership that the same message registers. */
const REGISTERED_IN_DIRECT_CHAT = `(memberships.tenant, memberships.user_id) in (
  select m.tenant, m.user_id from sessions s cross join memberships m
  where m.tenant = s.tenant and m.user_id = s.owner_id and s.created_at <= m.created_at)`;

/** The `slack:<team>` prefix of `slack:<team>:<user>`. `rtrim` strips the user part, which has no colon. */
const SLACK_TEAM = `rtrim(rtrim(memberships.user_id, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789'), ':')`;

const TEAM_SOURCE = `source = 'team', team = ${SLACK_TEAM}`;

const matchTeamBinding = (condition: string): string => `user_id like 'slack:%' and exists (select 1 from bindings b
  where b.tenant = memberships.tenant and b.place = ${SLACK_TEAM} and ${condition})`;

/** The author, session epoch and time of each turn in a group. */
const GROUP_TURNS = `(select s.tenant, t.user_id, s.epoch, t.created_at from (
    select tenant, session_id, speaker_id as user_id, created_at from history where speaker_id is not null
    union all select tenant, session_id, user_id, created_at from inbox
  ) t cross join sessions s where t.tenant = s.tenant and t.session_id = s.session_id and s.owner_id = '')`;

/** Every row starts as `binding`, the narrowest source. Each statement widens those for which it finds evidence. */
const buildSourceUpdate = (assignments: string, evidence: string): string =>
  `update memberships set ${assignments} where source = 'binding' and ${evidence}`;

const DERIVE_SOURCES = [
  buildSourceUpdate("source = 'assigned'", "(assigned_at is not null or role is null or user_id like 'cli:%')"),
  // Without `assigned_at`, only an invite gives these roles.
  buildSourceUpdate("source = 'invited'", "role in ('owner', 'admin')"),
  // A join's detail is `<old role> -> <new role>, invite <id>`. A Guest's invite must not open documents to a Member.
  buildSourceUpdate(
    "source = 'invited'",
    `exists (select 1 ${selectMemberAudit('workspace.join')} and (
      memberships.role = 'guest' or a.detail not like 'member -> %' or exists (select 1 from audit issued
        where issued.tenant = a.tenant and issued.target = substr(a.detail, length(a.detail) - 5)
          and issued.action = 'invite.create' and issued.detail not like 'guest,%')))`,
  ),
  buildSourceUpdate(
    TEAM_SOURCE,
    matchTeamBinding("coalesce(b.first_contact, 'member') in ('member', memberships.role)"),
  ),
  buildSourceUpdate(TEAM_SOURCE, `${matchTeamBinding('true')} and ${REGISTERED_IN_DIRECT_CHAT}`),
  // A team that has been unbound is recorded too, so that its users' access stays suspended until it is bound again.
  buildSourceUpdate(
    TEAM_SOURCE,
    `user_id like 'slack:%' and ${REGISTERED_IN_DIRECT_CHAT} and exists (select 1 from audit a
      where a.tenant = memberships.tenant and a.target = ${SLACK_TEAM} and a.action = 'workspace.unbind' and a.outcome = 'ok')`,
  ),
  buildSourceUpdate("source = 'first_contact'", REGISTERED_IN_DIRECT_CHAT),
  // An empty epoch means a group that was never bound.
  buildSourceUpdate(
    "source = 'first_contact'",
    `(tenant, user_id) in (select tenant, user_id from ${GROUP_TURNS} turns where epoch = '')`,
  ),
  // Retention prunes oldest first, so where the registration is still audited, any later unbinding is too.
  buildSourceUpdate(
    "source = 'first_contact'",
    `tenant not in (select tenant from bindings where tenant is not null
      union select tenant from audit where action = 'workspace.unbind' and outcome = 'ok')
    and exists (select 1 ${selectMemberAudit('identity.register')})`,
  ),
];

/**
 * A session's epoch has its binding's epoch as a suffix. Users who wrote before a binding was restricted keep their
 * role there.
 */
const DERIVE_ADMISSIONS = `insert into admissions (tenant, user_id, epoch, role)
  select tenant, user_id, epoch, case when max(unrestricted) = 1 then 'member' else 'guest' end from (
    select m.tenant, m.user_id, b.epoch, b.first_contact,
      case when coalesce(b.first_contact, 'member') = 'member' or turns.created_at < (
        select min(a.at) from audit a where a.tenant = b.tenant and a.target = b.place
          and a.action = 'workspace.bind' and a.outcome = 'ok' and a.detail in ('guest', 'invite')
      ) then 1 else 0 end as unrestricted
    from ${GROUP_TURNS} turns
    cross join memberships m cross join bindings b
    where m.tenant = turns.tenant and m.user_id = turns.user_id and m.source in ('binding', 'first_contact')
      and b.tenant = turns.tenant and b.epoch = substr(turns.epoch, length(turns.epoch) - length(b.epoch) + 1)
  ) candidates
  where unrestricted = 1 or first_contact = 'guest'
  group by tenant, user_id, epoch`;

/** An assignment's detail is `<old role> -> <new role>`. */
const DERIVE_DEMOTIONS = `insert into demotions (tenant, user_id, role, demoted_at)
  select m.tenant, m.user_id, m.role, max(a.at) from audit a
  cross join memberships m
  where m.tenant = a.tenant and m.user_id = a.target and a.action in ('identity.assign', 'identity.import') and a.outcome = 'ok' and a.at >= m.created_at
    and a.detail like '% -> ' || m.role
    and ${rankRole("replace(a.detail, ' -> ' || m.role, '')")} > ${rankRole('m.role')}
  group by m.tenant, m.user_id, m.role`;

export const membershipSource: Migration = (dialect) => {
  const sqlite = dialect === 'sqlite';
  const text = sqlite ? 'text' : 'text collate "C"';
  const clustered = sqlite ? 'without rowid' : '';
  return [
    `alter table memberships add column source ${text} not null default 'binding'`,
    `alter table memberships add column team ${text}`,
    `alter table memberships add column team_account ${text}`,
    `alter table users add column offered_tenant ${text}`,
    `alter table documents add column source_path ${text}`,
    `create table admissions (
      tenant ${text} not null, user_id ${text} not null, epoch ${text} not null, role ${text} not null,
      primary key (tenant, user_id, epoch)) ${clustered}`,
    `create table demotions (
      tenant ${text} not null, user_id ${text} not null, role ${text} not null, demoted_at bigint not null,
      primary key (tenant, user_id)) ${clustered}`,
    ...(sqlite ? [] : ['admissions', 'demotions'].flatMap(confineToTenant)),
    // `Connection.execute` runs these in the scope `*`, in which forced row-level security shows every row.
    ...DERIVE_SOURCES,
    DERIVE_ADMISSIONS,
    DERIVE_DEMOTIONS,
  ];
};
