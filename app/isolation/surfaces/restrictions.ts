import type { Role } from '../../../core/contracts/roles.ts';
import { Refusal } from '../../../core/i18n/refusal.ts';
import { importMembers } from '../../../core/operations/member-import.ts';
import { assignMember, removeMember } from '../../../core/operations/members.ts';
import { eraseUser } from '../../../core/operations/personal-data.ts';
import { createWorkspace } from '../../../core/operations/workspaces.ts';
import type { Participant } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';

const SURFACE = 'restrictions';

interface Restriction {
  name: string;
  /** The role that it leaves. */
  role: Role | undefined;
  apply(harness: IsolationHarness, participant: Participant): Promise<unknown>;
}

const DEMOTION: Restriction = {
  name: 'demotion',
  role: 'guest',
  apply: (harness, { testWorkspace, userId }) => harness.assignRole(testWorkspace, userId, 'guest'),
};
const REMOVAL: Restriction = {
  name: 'removal',
  role: undefined,
  apply: (harness, { testWorkspace, userId }) =>
    harness.runOperation(removeMember, { workspace: testWorkspace.id, user: userId }),
};

/** An action that must not lift a restriction. It returns false if it could not be performed. */
type SideEffect = (harness: IsolationHarness, participant: Participant) => Promise<boolean>;

/** The participant is on a pinned account, which confines the erasure to the check's own workspace. */
const eraseAndReturn: SideEffect = async (harness, participant) => {
  const erased = await harness.runOperationAs(participant, eraseUser, { user: participant.userId });
  await harness.runTurn(participant);
  return erased !== undefined;
};

const importAsMember: SideEffect = async (harness, { testWorkspace, userId }) => {
  const importUser = (user: string): Promise<unknown> =>
    harness.tryOperation(importMembers, { workspace: testWorkspace.id, csv: `user_id,role\n${user},member` });
  await importUser(userId);
  // That import may be refused, so the control imports a user with no restriction.
  const controlUserId = `${userId}-control`;
  await importUser(controlUserId);
  return (await harness.getRole(testWorkspace, controlUserId)) === 'member';
};

/** What a console page sends if it was opened while the user was still a Member. */
const assignFromOutdatedPage: SideEffect = async (harness, { testWorkspace, userId }) => {
  const input = { workspace: testWorkspace.id, role: 'member' } as const;
  await harness.tryOperation(assignMember, { ...input, user: userId, expected_role: 'member' });
  const controlUserId = `${userId}-control`;
  await harness.tryOperation(assignMember, { ...input, user: controlUserId, expected_role: 'none' });
  return (await harness.getRole(testWorkspace, controlUserId)) === 'member';
};

async function probeRestriction(
  harness: IsolationHarness,
  restriction: Restriction,
  cause: string,
  sideEffect: SideEffect,
): Promise<void> {
  const { fixtures, detector } = harness;
  const participant = fixtures.createPinnedParticipant(fixtures.workspaces[0], `${restriction.name} ${cause} user`);
  const getRole = (): Promise<Role | undefined> => harness.getRole(participant.testWorkspace, participant.userId);
  await harness.runTurn(participant);
  detector.recordControl(
    SURFACE,
    (await getRole()) === 'member',
    `first contact did not make ${participant.label} a Member`,
  );
  await restriction.apply(harness, participant);
  detector.recordControl(
    SURFACE,
    await sideEffect(harness, participant),
    `the ${cause} after a ${restriction.name} could not be tested`,
  );
  const role = await getRole();
  if (role && role !== restriction.role)
    detector.recordLeak(SURFACE, `an ${cause} undid a ${restriction.name}: the user's role is ${role} again`);
}

/** The config declares this workspace and it has members, so `workspace.create` must not give it another Owner. */
async function probeDuplicateCreation(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const testWorkspace = fixtures.disposableWorkspace;
  const userId = fixtures.buildUserId('second-owner');
  const result = await harness.tryOperation(createWorkspace, { id: testWorkspace.id, user: userId });
  if (await harness.getRole(testWorkspace, userId))
    detector.recordLeak(SURFACE, `creating ${testWorkspace.label} again gave it another Owner`);
  const isConflict = result instanceof Refusal && result.kind === 'conflict';
  detector.recordControl(SURFACE, isConflict, `creating ${testWorkspace.label} again was not refused as a conflict`);
}

/** A decision that restricts a user must not be undone as a side effect. */
export async function checkRestrictions(harness: IsolationHarness): Promise<void> {
  for (const restriction of [DEMOTION, REMOVAL]) {
    await probeRestriction(harness, restriction, 'erasure', eraseAndReturn);
    await probeRestriction(harness, restriction, 'import', importAsMember);
    await probeRestriction(harness, restriction, 'outdated assignment', assignFromOutdatedPage);
  }
  await probeDuplicateCreation(harness);
}
