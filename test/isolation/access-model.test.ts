import { expect, test } from 'vitest';
import { ManualClock } from '../../testing/manual-clock.ts';
import { startHarness } from '../helpers/fixtures.ts';
import { extractInviteCode, getWorkspaceRole, runAsOperator, sendAndConfirm } from '../helpers/two-tenants.ts';

const ROLES = ['guest', 'member', 'admin', 'owner'];
const USERS = [1, 2, 3, 4].map((id) => `telegram:${id}`);
const WORKSPACE_IDS = ['default', 'acme', 'beta'];
const GROUPS = ['telegram:-1', 'telegram:-2'];
const getRoleRank = (role) => ROLES.indexOf(role);
const capRole = (role, limit) => (limit && getRoleRank(limit) < getRoleRank(role) ? limit : role);

interface WorkspaceModel {
  id: string;
  fromChat: boolean;
  roles: Map<string, string>;
  assignedAt: Map<string, number>;
  removed: Set<string>;
  /** Removed without having been a member. */
  barred: Set<string>;
  senders: Set<string>;
  sources: Map<string, string>;
  demotions: Map<string, { role: string; time: number }>;
}

/**
 * A reference model of the documented rules. It shares no code with Foyer. Each mutator returns whether it was allowed.
 */
class AccessModel {
  workspaces = new Map<string, WorkspaceModel>();
  chosen = new Map<string, WorkspaceModel>();
  bound = new Map<string, WorkspaceModel>();
  invites = [];
  time = 0;

  constructor() {
    this.create(undefined, 'default');
  }

  isLive = (workspace) => workspace !== undefined && this.workspaces.get(workspace.id) === workspace;
  isLastOwner = (workspace, user) =>
    [...workspace.roles].filter(([, role]) => role === 'owner').join() === `${user},owner`;

  /** Their role outside bound groups. */
  getWorkspaceRole = (workspace, user) =>
    workspace?.sources.get(user) === 'binding' ? undefined : workspace?.roles.get(user);

  register(workspace, user, source) {
    if (workspace.removed.has(user) || this.getWorkspaceRole(workspace, user)) return;
    workspace.roles.set(user, workspace.roles.get(user) ?? capRole('member', workspace.demotions.get(user)?.role));
    workspace.sources.set(user, source);
  }

  /** The workspace that serves a message, if any. Registers the user unless they chose it or were removed from it. */
  routeMessage(user, group?) {
    const selected = group ? this.bound.get(group) : this.chosen.get(user);
    const workspace = selected ?? this.workspaces.get('default');
    (this.isLive(workspace) ? workspace : this.workspaces.get('default')).senders.add(user);
    if (!this.isLive(workspace)) return undefined;
    if (group || !selected) this.register(workspace, user, selected ? 'binding' : 'first_contact');
    return (group ? workspace.roles.has(user) : this.getWorkspaceRole(workspace, user)) ? workspace : undefined;
  }

  /** `actorId` is absent for the operator, and `role` for a removal. */
  changeRole(actorId, workspace, user, role?) {
    const currentRole = workspace?.roles.get(user);
    if (!workspace || (!currentRole && !role && workspace.removed.has(user))) return false;
    const isReadmissible = workspace.removed.has(user) && (!workspace.barred.has(user) || workspace.senders.has(user));
    if (!currentRole && role && actorId && !isReadmissible) return false;
    if (actorId) {
      const requiredRole = [role, currentRole].includes('owner') ? 'owner' : 'admin';
      if (
        getRoleRank(workspace.roles.get(actorId)) < getRoleRank(requiredRole) ||
        (role !== 'owner' && this.isLastOwner(workspace, user))
      )
        return false;
    }
    if (!role) {
      if (!workspace.roles.delete(user)) workspace.barred.add(user);
      workspace.removed.add(user);
      return true;
    }
    workspace.roles.set(user, role);
    workspace.assignedAt.set(user, this.time);
    workspace.removed.delete(user);
    workspace.barred.delete(user);
    const demotes = getRoleRank(role) < getRoleRank(currentRole ?? workspace.demotions.get(user)?.role);
    if (demotes) workspace.demotions.set(user, { role, time: this.time });
    else if (workspace.demotions.get(user)?.role !== role) workspace.demotions.delete(user);
    if (demotes && currentRole && workspace.sources.get(user) === 'binding') return true;
    workspace.sources.set(user, 'assigned');
    if (!actorId && (this.chosen.get(user)?.id ?? 'default') === 'default') this.chosen.set(user, workspace);
    return true;
  }

  canInvite = (actorId, workspace, role) =>
    this.isLive(workspace) &&
    getRoleRank(workspace.roles.get(actorId)) >= Math.max(getRoleRank('admin'), getRoleRank(role));

  join(user, invite) {
    const { actorId, workspace, role } = invite;
    const valid = invite.uses && actorId !== user && this.canInvite(actorId, workspace, role);
    const routed = this.chosen.get(user) ?? this.workspaces.get('default');
    if (!valid || routed === workspace || routed.roles.has(user)) this.routeMessage(user);
    else workspace.senders.add(user);
    if (!valid || workspace.removed.has(user)) return false;
    const currentRole = workspace.roles.get(user);
    const demotion = workspace.demotions.get(user);
    const raises =
      getRoleRank(currentRole) < getRoleRank(role) &&
      Math.max(workspace.assignedAt.get(user) ?? 0, demotion?.time ?? 0) < invite.time;
    const upgrades = workspace.sources.get(user) === 'first_contact' && getRoleRank(role) >= getRoleRank(currentRole);
    if (raises || upgrades || !this.getWorkspaceRole(workspace, user)) {
      workspace.roles.set(user, raises ? role : capRole(role, currentRole ?? demotion?.role));
      workspace.sources.set(user, 'invited');
      if (raises && getRoleRank(role) > getRoleRank(demotion?.role)) workspace.demotions.delete(user);
      invite.uses--;
    }
    this.chosen.set(user, workspace);
    return true;
  }

  switch(user, workspace) {
    if (workspace?.id === 'default') this.register(workspace, user, 'first_contact');
    if (!this.getWorkspaceRole(workspace, user)) return false;
    this.chosen.set(user, workspace);
    return true;
  }

  erase(user) {
    if ([...this.workspaces.values()].some((workspace) => this.isLastOwner(workspace, user))) return false;
    for (const { roles, assignedAt, demotions, barred, senders } of this.workspaces.values()) {
      if (roles.get(user) === 'guest' && assignedAt.has(user))
        demotions.set(user, { role: 'guest', time: assignedAt.get(user) });
      for (const map of [roles, assignedAt, barred, senders]) map.delete(user);
    }
    for (const invite of this.invites) if (invite.actorId === user) invite.uses = 0;
    this.chosen.delete(user);
    return true;
  }

  bind(actorId, workspace, group) {
    if (!workspace || (actorId && (workspace.roles.get(actorId) !== 'owner' || this.isLive(this.bound.get(group)))))
      return false;
    this.bound.set(group, workspace);
    return true;
  }

  create(actorId, id) {
    if (
      this.workspaces.has(id) ||
      (actorId && getRoleRank(this.getWorkspaceRole(this.workspaces.get('default'), actorId)) < getRoleRank('member'))
    )
      return false;
    const workspace = {
      id,
      fromChat: Boolean(actorId),
      roles: new Map(),
      assignedAt: new Map(),
      removed: new Set<string>(),
      barred: new Set<string>(),
      senders: new Set<string>(),
      sources: new Map(),
      demotions: new Map(),
    };
    this.workspaces.set(id, workspace);
    if (actorId) workspace.roles.set(actorId, 'owner');
    if (actorId) workspace.sources.set(actorId, 'assigned');
    if (actorId) workspace.assignedAt.set(actorId, this.time);
    return true;
  }

  delete(actorId, workspace) {
    if (
      !workspace ||
      workspace.id === 'default' ||
      (actorId && !(workspace.fromChat && workspace.roles.get(actorId) === 'owner'))
    )
      return false;
    return this.workspaces.delete(workspace.id);
  }
}

/** Each step acts on Foyer and on the model, and returns `[actual, expected]`. */
function buildSteps(foyer, accessModel: AccessModel, { user, other, id, role, group, chatGroup, pick }) {
  const namedWorkspace = accessModel.workspaces.get(id);
  const tryAsOperator = (name, input) =>
    runAsOperator(foyer, name, input).then(
      () => true,
      (error) => (error.kind ? false : Promise.reject(error)),
    );
  const sendAndMatch = async (text, successPattern, groupId = chatGroup) =>
    successPattern.test(await sendAndConfirm(foyer, user, text, { group: groupId ?? undefined }));
  const routeCurrentMessage = () => accessModel.routeMessage(user, chatGroup);
  const sendDirectAndMatch = (text, successPattern) => {
    accessModel.routeMessage(user);
    return sendAndMatch(text, successPattern, null);
  };
  return {
    'operator assigns': async () => [
      await tryAsOperator('identity.assign', { workspace: id, user, role }),
      accessModel.changeRole(undefined, namedWorkspace, user, role),
    ],
    'operator removes': async () => [
      await tryAsOperator('identity.remove', { workspace: id, user }),
      accessModel.changeRole(undefined, namedWorkspace, user),
    ],
    'operator creates': async () => [
      id !== 'default' && (await tryAsOperator('workspace.create', { id })),
      accessModel.create(undefined, id),
    ],
    'operator deletes': async () => [
      await tryAsOperator('workspace.delete', { workspace: id }),
      accessModel.delete(undefined, namedWorkspace),
    ],
    'operator binds': async () => [
      await tryAsOperator('workspace.bind', { workspace: id, place: group }),
      accessModel.bind(undefined, namedWorkspace, group),
    ],
    assign: async () => [
      await sendAndMatch(`/assign ${other} ${role}`, /is now/),
      accessModel.changeRole(user, routeCurrentMessage(), other, role),
    ],
    remove: async () => [
      await sendAndMatch(`/remove ${other}`, /Removed|now cannot join/),
      accessModel.changeRole(user, routeCurrentMessage(), other),
    ],
    async invite() {
      const answer = await foyer.say(user, `/invite ${role} 2`, { group: chatGroup });
      const isCreated = /Invite \w+:/.test(answer);
      const workspace = routeCurrentMessage();
      if (isCreated)
        accessModel.invites.push({
          actorId: user,
          workspace,
          role,
          uses: 2,
          time: accessModel.time,
          code: extractInviteCode(answer),
        });
      return [isCreated, accessModel.canInvite(user, workspace, role)];
    },
    async join() {
      const invite = pick(accessModel.invites.slice(-3)) ?? { code: 'none' };
      return [
        await sendAndMatch(`/join ${invite.code}`, /in the workspace \S+, as/, null),
        accessModel.join(user, invite),
      ];
    },
    switch: async () => [
      await sendDirectAndMatch(`/workspace switch ${id}`, /in the workspace \S+, as/),
      accessModel.switch(user, namedWorkspace),
    ],
    erase: async () => [await sendDirectAndMatch('/erase', /is erased/), accessModel.erase(user)],
    create: async () => [await sendDirectAndMatch(`/workspace create ${id}`, /Made the/), accessModel.create(user, id)],
    delete: async () => [
      await sendAndMatch('/workspace delete', /Deleted the/),
      accessModel.delete(user, routeCurrentMessage()),
    ],
    async bind() {
      accessModel.routeMessage(user, group);
      return [await sendAndMatch(`/bind ${id}`, /now belongs/, group), accessModel.bind(user, namedWorkspace, group)];
    },
    async unbind() {
      const isOwner = accessModel.routeMessage(user, group)?.roles.get(user) === 'owner';
      return [await sendAndMatch('/unbind', /no longer bound/, group), isOwner && accessModel.bound.delete(group)];
    },
    async speak() {
      const workspace = routeCurrentMessage();
      const actualRole = await getWorkspaceRole(foyer, user, { group: chatGroup });
      const calls = foyer.model.requests.length;
      await foyer.say(user, 'hello', { group: chatGroup });
      const expected = workspace && `${workspace.id}/${workspace.roles.get(user)}`;
      return [
        [/^\w+\/\w+$/.exec(actualRole)?.[0], foyer.model.requests[calls]?.system.split('\n')[0]],
        [expected, expected],
      ];
    },
  };
}

const FREQUENT_STEPS = [
  'speak',
  'speak',
  'speak',
  'join',
  'join',
  'invite',
  'assign',
  'switch',
  'create',
  'operator assigns',
];

test.each([1, 2, 3, 4])('random changes never give access that the model denies (seed %i)', async (seed) => {
  const clock = new ManualClock();
  const identity = { allow_workspace_creation: true, profiles: { backend: 'memory' } };
  const foyer = await startHarness({
    config: { identity, system_prompt: '{{identity.workspace_id}}/{{identity.role}}' },
    clock,
  });
  for (const user of USERS) foyer.account().chatAdmins.add(user);
  let state = seed;
  const pick = (options) => {
    state = (state * 48_271) % 2_147_483_647;
    return options[state % options.length];
  };
  const accessModel = new AccessModel();
  const stepLog = [];
  for (accessModel.time = 1; accessModel.time <= 400; accessModel.time++) {
    clock.advance(1);
    const [user, other, id, role, group] = [USERS, USERS, WORKSPACE_IDS, ROLES, GROUPS].map(pick);
    const choice = { user, other, id, role, group, chatGroup: pick([undefined, group]) };
    const availableSteps = buildSteps(foyer, accessModel, { ...choice, pick });
    const name = pick([...Object.keys(availableSteps), ...FREQUENT_STEPS]);
    stepLog.push(`${name} ${Object.values(choice).join(' ')}`);
    const [actual, expected] = await availableSteps[name]();
    const recent = stepLog.slice(-20).join('\n');
    expect(actual, recent).toEqual(expected);

    const { rows } = await runAsOperator(foyer, 'identity.list', {});
    const expectedMemberships = [...accessModel.workspaces.values()].flatMap((workspace) =>
      [...workspace.roles].map((pair) => `${workspace.id},${pair},${workspace.sources.get(pair[0])}`),
    );
    expect(rows.map((row) => `${row.workspace_id},${row.user_id},${row.role},${row.source}`).sort(), recent).toEqual(
      expectedMemberships.sort(),
    );
  }
});
