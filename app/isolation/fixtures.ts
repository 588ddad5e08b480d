import { createRandomId } from '../../core/common/ids.ts';
import type { Role } from '../../core/contracts/roles.ts';
import { RUN_PREFIX } from '../../store/unscoped/isolation-cleanup.ts';

export const CHANNEL = 'x-isolation';

/** One of the temporary workspaces. */
export interface TestWorkspace {
  letter: string;
  label: string;
  id: string;
  tenant: string;
  /** The account that is pinned to it. */
  account: string;
  roles: ReadonlyMap<string, Role>;
}

/** The reader of some text. An omitted field grants no access. */
export interface Viewer {
  label: string;
  testWorkspace?: TestWorkspace;
  userId?: string;
  chatId?: string;
  /** A group that the workspace has not claimed. */
  unclaimed?: boolean;
  /** A tool's own code, which alone may read a secret. */
  insideTool?: boolean;
}

/** One person in one chat of one workspace. */
export interface Participant extends Viewer {
  testWorkspace: TestWorkspace;
  userId: string;
  chatId: string;
  account: string;
  threadId?: string;
  direct: boolean;
}

/**
 * The users, chats and workspaces of one run. Ana and Ben have the same chats in both workspaces, and each owns one.
 * Ana's direct chat is on a shared account and switches between the two. The other chats are on pinned accounts.
 */
export class IsolationFixtures {
  /** The prefix of every name in this run. It prevents collisions with real names, and identifies the rows to delete. */
  readonly tag = `${RUN_PREFIX}${createRandomId(12)}`;
  /** The name shared by every memory, document and secret. It is a single word, so that searches match it. */
  readonly key = `k${createRandomId(12)}`;
  readonly sharedAccount = `${this.tag}.shared`;
  readonly ana = this.buildUserId('ana');
  readonly ben = this.buildUserId('ben');
  readonly workspaces = [
    this.#createWorkspace('A', this.ana, this.ben),
    this.#createWorkspace('B', this.ben, this.ana),
  ] as const;
  /** A third workspace, which the check's config declares and `checkDeletion` deletes. */
  readonly disposableWorkspace = this.#createWorkspace('C', this.buildUserId('cara'), this.buildUserId('carl'));
  readonly allWorkspaces = [...this.workspaces, this.disposableWorkspace];
  readonly directParticipants = this.workspaces.flatMap((testWorkspace) => [
    { ...this.createParticipant(testWorkspace, 'Ana', this.ana), account: this.sharedAccount },
    this.createParticipant(testWorkspace, 'Ben', this.ben),
  ]);
  readonly groupParticipants = this.workspaces.flatMap((testWorkspace) => [
    this.createParticipant(testWorkspace, 'Ana', this.ana, 'group'),
    this.createParticipant(testWorkspace, 'Ben', this.ben, 'group'),
  ]);
  readonly participants = [...this.directParticipants, ...this.groupParticipants];
  readonly owners = this.directParticipants.filter(
    ({ testWorkspace, userId }) => testWorkspace.roles.get(userId) === 'owner',
  );

  buildUserId(name: string): string {
    return `${CHANNEL}:${this.tag}-${name}`;
  }

  getOtherWorkspace(testWorkspace: TestWorkspace): TestWorkspace {
    return this.workspaces[testWorkspace === this.workspaces[0] ? 1 : 0];
  }

  createParticipant(testWorkspace: TestWorkspace, name: string, userId: string, group?: string): Participant {
    return {
      label: `${name} in ${testWorkspace.label} (${group ?? 'direct chat'})`,
      testWorkspace,
      userId,
      chatId: group ? this.buildUserId(group) : userId,
      account: testWorkspace.account,
      direct: !group,
    };
  }

  /** The direct chat of the user called `name` on the shared account. It may read the data of `testWorkspace`. */
  createSharedParticipant(testWorkspace: TestWorkspace, name: string): Participant {
    return {
      ...this.createParticipant(testWorkspace, `the ${name}`, this.buildUserId(name.replaceAll(' ', '-'))),
      account: this.sharedAccount,
    };
  }

  /** Like `createSharedParticipant`, on the account that is pinned to `testWorkspace`. */
  createPinnedParticipant(testWorkspace: TestWorkspace, name: string): Participant {
    return { ...this.createSharedParticipant(testWorkspace, name), account: testWorkspace.account };
  }

  /** Identical in both workspaces, so that only the tenant distinguishes the histories. */
  getSessionId({ chatId }: Participant): string {
    return chatId.slice(CHANNEL.length + 1);
  }

  #createWorkspace(letter: string, owner: string, member: string): TestWorkspace {
    const suffix = letter.toLowerCase();
    return {
      letter,
      label: `workspace ${letter}`,
      id: `${this.tag}-workspace-${suffix}`,
      tenant: `${this.tag}.${suffix}`,
      account: `${this.tag}.pinned-${suffix}`,
      roles: new Map<string, Role>([
        [owner, 'owner'],
        [member, 'member'],
      ]),
    };
  }
}
