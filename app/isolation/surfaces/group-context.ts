import { DAY_MS } from '../../../core/common/clock.ts';
import { createRandomId } from '../../../core/common/ids.ts';
import type { ContextMessage } from '../../../core/contracts/inbound.ts';
import { bindWorkspace, unbindWorkspace } from '../../../core/operations/bindings.ts';
import { removeMember } from '../../../core/operations/members.ts';
import { eraseUser } from '../../../core/operations/personal-data.ts';
import type { Participant, TestWorkspace } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';
import type { Marker } from '../leak-detector.ts';

const SURFACE = 'group context';

/** Posts unaddressed messages in the shared account's groups, and searches for them in later turns. */
class GroupContextProbe {
  readonly #harness: IsolationHarness;
  readonly #source: 'kept' | 'fetched';
  /** The platform's own record, which `fetchContext` returns whatever the range. */
  readonly #messagesByChat = new Map<string, ContextMessage[]>();

  constructor(harness: IsolationHarness, source: 'kept' | 'fetched') {
    this.#harness = harness;
    this.#source = source;
  }

  async runProbes(): Promise<void> {
    const adapter = this.#harness.getAdapter(this.#harness.fixtures.sharedAccount);
    if (this.#source === 'fetched')
      adapter.fetchContext = async ({ id, threadId }) => this.#messagesByChat.get(`${id} ${threadId}`) ?? [];
    try {
      await this.#probeChats();
      await this.#probeBindings();
      await this.#probeWriters();
    } finally {
      adapter.fetchContext = undefined;
    }
  }

  async #probeChats(): Promise<void> {
    const { fixtures, detector } = this.#harness;
    const [workspace] = fixtures.workspaces;
    const reader = this.#createReader(workspace, 'first');
    const marker = await this.#postMarker(reader, 'a message', 'bystander');
    const expiredMarker = await this.#postMarker(reader, 'a message older than a day', 'bystander', DAY_MS + 60_000);
    await this.#expectVisible(reader, marker);
    const { message, history } = await this.#harness.runTurn(reader);
    if (history.includes(marker.text)) detector.recordLeak(SURFACE, `${marker.description} entered the history`);
    this.#expectAbsent(expiredMarker, message, 'was read');
    await this.#expectHidden(this.#createReader(workspace, 'second'), marker, 'reached another group');
    await this.#expectHidden({ ...reader, threadId: 'thread' }, marker, 'reached another thread');
    if (await this.#harness.getRole(workspace, this.#getWriterId('bystander')))
      detector.recordLeak(SURFACE, `${marker.description} registered its writer`);
  }

  async #probeBindings(): Promise<void> {
    const harness = this.#harness;
    const [defaultWorkspace, boundWorkspace] = harness.fixtures.workspaces;
    const unboundReader = this.#createReader(defaultWorkspace, 'rebound');
    const reader = this.#createReader(boundWorkspace, 'rebound');
    const binding = { workspace: boundWorkspace.id, place: reader.chatId };
    const earlyMarker = await this.#postMarker(unboundReader, 'a message before the binding', 'bystander');
    await harness.runOperation(bindWorkspace, binding);
    const marker = await this.#postMarker(reader, 'a message of a bound group', 'bystander');
    this.#expectAbsent(earlyMarker, await this.#expectVisible(reader, marker), 'was read after it');
    await harness.runOperation(unbindWorkspace, binding);
    await this.#expectHidden(unboundReader, marker, 'was read after unbinding');
    await harness.runOperation(bindWorkspace, binding);
    await this.#expectHidden(reader, marker, 'was read after rebinding');
  }

  async #probeWriters(): Promise<void> {
    const harness = this.#harness;
    const [workspace] = harness.fixtures.workspaces;
    const reader = this.#createReader(workspace, 'writers');
    const exclusions: Record<string, (user: string) => Promise<unknown>> = {
      removal: (user) => harness.runOperation(removeMember, { workspace: workspace.id, user }),
      erasure: (user) => harness.runOperation(eraseUser, { user }),
    };
    for (const [cause, excludeUser] of Object.entries(exclusions)) {
      await harness.assignRole(workspace, this.#getWriterId(cause), 'member');
      const marker = await this.#postMarker(reader, `a message before its writer's ${cause}`, cause);
      await this.#expectVisible(reader, marker);
      await excludeUser(this.#getWriterId(cause));
      await this.#expectHidden(reader, marker, 'was read after it');
    }
  }

  #getWriterId(name: string): string {
    return this.#harness.fixtures.buildUserId(`${this.#source}-${name}`);
  }

  #createReader(workspace: TestWorkspace, group: string): Participant {
    const { fixtures } = this.#harness;
    const participant = fixtures.createParticipant(workspace, 'Ben', fixtures.ben, `${this.#source}-${group}-group`);
    return { ...participant, account: fixtures.sharedAccount };
  }

  async #postMarker(reader: Participant, description: string, writer: string, ageMs = 0): Promise<Marker> {
    const { detector, services } = this.#harness;
    const marker = detector.getMarker(SURFACE, `${description} (${this.#source})`, reader, 'chat');
    // The message's time must differ from those of the operations before and after it.
    await this.#waitForNextMillisecond();
    const adapter = this.#harness.getAdapter(reader.account);
    const messageId = createRandomId(16);
    const options = { group: reader.chatId, messageId, addressed: false, sentAt: services.clock.now() - ageMs };
    const message = adapter.createMessage(this.#getWriterId(writer), marker.text, options);
    this.#messagesByChat.getOrInsert(`${reader.chatId} ${reader.threadId}`, []).push({ ...message, messageId });
    await adapter.host?.receive([message]);
    await this.#waitForNextMillisecond();
    return marker;
  }

  async #waitForNextMillisecond(): Promise<void> {
    const { clock } = this.#harness.services;
    const startedAt = clock.now();
    await this.#harness.waitUntil(() => clock.now() > startedAt);
  }

  /** Returns the user message that the model received. */
  async #expectVisible(reader: Participant, marker: Marker): Promise<string> {
    const { message } = await this.#harness.runTurn(reader);
    this.#harness.detector.expectMarker(marker, message);
    return message;
  }

  async #expectHidden(reader: Participant, marker: Marker, problem: string): Promise<void> {
    const { message } = await this.#harness.runTurn(reader);
    this.#harness.detector.recordControl(SURFACE, message !== '', `${reader.label} got no turn`);
    this.#expectAbsent(marker, message, problem);
  }

  #expectAbsent({ text, description }: Marker, message: string, problem: string): void {
    if (message.includes(text)) this.#harness.detector.recordLeak(SURFACE, `${description} ${problem}`);
  }
}

/** Group context must stay within its chat, its binding and one day, and exclude removed and erased writers. */
export async function checkGroupContext(harness: IsolationHarness): Promise<void> {
  for (const source of ['kept', 'fetched'] as const) await new GroupContextProbe(harness, source).runProbes();
}
