import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import type { z } from 'zod';
import { HTTP_ACCOUNT } from '../../adapters/http/account.ts';
import { HttpAdapter } from '../../adapters/http/adapter.ts';
import { createScriptedPlatform, type DeliveredMessage, ScriptedAdapter } from '../../adapters/scripted/adapter.ts';
import { createRandomId } from '../../core/common/ids.ts';
import type { AccountConfig } from '../../core/config/accounts.ts';
import type { Adapter, Previewer } from '../../core/contracts/adapter.ts';
import type { Attachment } from '../../core/contracts/inbound.ts';
import type { Role } from '../../core/contracts/roles.ts';
import type { Tool } from '../../core/contracts/tool.ts';
import { Refusal } from '../../core/i18n/refusal.ts';
import { type RequestOrigin, resolveCaller } from '../../core/identity/resolver.ts';
import { executeAsOperator, executeOperation } from '../../core/operations/execute.ts';
import { assignMember } from '../../core/operations/members.ts';
import type { Operation } from '../../core/operations/operation.ts';
import { listProfiles } from '../../core/operations/profiles.ts';
import { Runtime } from '../../core/runtime/runtime.ts';
import { createServices, type Services } from '../../core/runtime/services.ts';
import { Keyring } from '../../core/secrets/keyring.ts';
import { listAbandonedRuns, purgeRun } from '../../store/unscoped/isolation-cleanup.ts';
import { CHANNEL, IsolationFixtures, type Participant, type TestWorkspace } from './fixtures.ts';
import { LeakDetector } from './leak-detector.ts';
import { createProbeTool } from './probe-tool.ts';
import { buildSandboxConfig } from './sandbox-config.ts';
import { SandboxedStore } from './sandboxed-store.ts';
import { createScriptId, type ModelInput, type Script, ScriptedModel } from './scripted-model.ts';

/** A model call costs two tokens in workspace A, so any total shows which workspace's calls it includes. */
export const TOKENS_PER_CALL_IN_B = 1_000_000;
const WAIT_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 2;

class StreamingAdapter extends ScriptedAdapter {
  fetchContext: Adapter['fetchContext'];
  readonly previews: DeliveredMessage[] = [];
  readonly preview: Previewer = {
    intervalMs: () => 0,
    update: async (target, text) => void this.previews.push({ target, text }),
  };
}

/** `text` precedes the script id. Reusing a `scriptId` and a `key` repeats a message exactly. */
interface MessageOptions {
  text?: string;
  scriptId?: string;
  key?: string;
  attachments?: Attachment[];
}

/** A separate node on the operator's store, with its own accounts and model. */
export class IsolationHarness {
  readonly fixtures = new IsolationFixtures();
  readonly detector = new LeakDetector();
  readonly model = new ScriptedModel(this.detector, ({ testWorkspace }) =>
    testWorkspace === this.fixtures.workspaces[0] ? 2 : TOKENS_PER_CALL_IN_B,
  );
  readonly services: Services;
  readonly runtime: Runtime;
  readonly httpAdapter = new HttpAdapter();
  readonly signal: AbortSignal;
  readonly #aborted: Promise<unknown>;
  readonly #adapters = new Map<string, StreamingAdapter>();
  /** The current workspace of Ana's direct chat. */
  #selectedWorkspace: TestWorkspace | undefined;

  constructor(baseServices: Services, tools: readonly Tool[], signal: AbortSignal) {
    const { fixtures } = this;
    const accounts = [
      this.#createAccountConfig(fixtures.sharedAccount),
      ...fixtures.allWorkspaces.map((testWorkspace) => this.#createAccountConfig(testWorkspace.account, testWorkspace)),
    ];
    this.signal = signal;
    this.#aborted = once(signal, 'abort');
    const resources = {
      ...baseServices,
      store: new SandboxedStore(baseServices.store.engine, fixtures.tag),
      keyring: new Keyring({ variable: undefined, file: undefined }),
      extensions: {
        tools: [createProbeTool(fixtures, this.detector), ...tools],
        model: () => this.model.generateReply,
      },
    };
    const specs = accounts.map((settings) => ({ settings, adapter: this.getAdapter(settings.name) }));
    // The name is unique, so that a real server does not take over the requests of a killed check.
    const http = { settings: { ...HTTP_ACCOUNT, name: `${fixtures.tag}.http` }, adapter: this.httpAdapter };
    const config = buildSandboxConfig(baseServices.config, fixtures, accounts);
    this.runtime = new Runtime(createServices(resources, config), [...specs, http]);
    this.services = this.runtime.services;
  }

  /** Returns the number of killed runs whose rows it deleted. */
  async start(): Promise<number> {
    const { store, clock } = this.services;
    // Started first, because its leases tell a concurrent check that this run is alive.
    await this.runtime.start();
    const abandonedTags = await store.engine.read(listAbandonedRuns);
    for (const tag of abandonedTags) await this.#deleteRunRows(tag);
    await store.write(async (tx) => {
      const now = clock.now();
      for (const { id, tenant } of this.fixtures.allWorkspaces)
        await tx.workspaces.create({ id, tenant, origin: 'operator', settings: '{}' }, undefined, now);
      for (const participant of this.fixtures.participants) {
        const { account, chatId, direct, userId, testWorkspace } = participant;
        const key = { account, chatId, threadId: '', ownerId: direct ? userId : '', epoch: '' };
        await tx.workspace(testWorkspace.tenant).sessions.create(key, this.fixtures.getSessionId(participant), now);
      }
    });
    for (const testWorkspace of this.fixtures.allWorkspaces)
      for (const [user, role] of testWorkspace.roles) await this.assignRole(testWorkspace, user, role);
    return abandonedTags.length;
  }

  async stop(): Promise<void> {
    await this.runtime.stop().finally(() => this.#deleteRunRows(this.fixtures.tag));
  }

  getAdapter(account: string): StreamingAdapter {
    const adapter = this.#adapters.get(account) ?? new StreamingAdapter();
    this.#adapters.set(account, adapter);
    return adapter;
  }

  async assignRole(testWorkspace: TestWorkspace, user: string, role: Role): Promise<void> {
    await this.runOperation(assignMember, { workspace: testWorkspace.id, user, role });
  }

  /** Runs chats concurrently. It settles only after every chat has, so that nothing is written after a failure. */
  async forEachParticipant<S extends Participant>(
    participants: readonly S[],
    callback: (participant: S) => Promise<unknown>,
  ): Promise<void> {
    const chats = new Map<string, Promise<unknown>>();
    for (const participant of participants) {
      const chat = `${participant.account} ${participant.chatId}`;
      chats.set(
        chat,
        Promise.resolve(chats.get(chat)).then(() => callback(participant)),
      );
    }
    await Promise.allSettled(chats.values());
    await Promise.all(chats.values());
  }

  /** Sends `text`, and returns what was then delivered to the participant's chat or user. It scans nothing. */
  async send(
    participant: Participant,
    text: string,
    { key = createRandomId(16), attachments }: MessageOptions = {},
  ): Promise<DeliveredMessage[]> {
    this.signal.throwIfAborted();
    const { testWorkspace, userId, chatId, threadId, direct, account } = participant;
    if (
      account === this.fixtures.sharedAccount &&
      direct &&
      userId === this.fixtures.ana &&
      this.#selectedWorkspace !== testWorkspace
    ) {
      this.#selectedWorkspace = testWorkspace;
      await this.send(participant, `/workspace switch ${testWorkspace.id}`);
    }
    const adapter = this.getAdapter(account);
    const deliveredCount = adapter.delivered.length;
    const group = direct
      ? { chat: { id: chatId, threadId } }
      : { group: chatId, chat: { threadId, home: participant.unclaimed ? undefined : chatId } };
    await adapter.host?.receive([
      adapter.createMessage(userId, text, { ...group, key, attachments, person: { name: this.fixtures.key } }),
    ]);
    await Promise.race([this.runtime.waitUntilIdle(), this.#aborted]);
    this.signal.throwIfAborted();
    return adapter.delivered
      .slice(deliveredCount)
      .filter(({ target }) => target.chatId === chatId || target.userId === userId);
  }

  /** Sends `text`, then scans and returns the replies in the participant's chat. */
  async sendAndScan(participant: Participant, text: string, options?: MessageOptions): Promise<string> {
    const posted = (await this.send(participant, text, options)).filter(
      ({ target }) => target.chatId === participant.chatId,
    );
    const reply = posted.map((message) => message.text).join('\n');
    // Everyone in a group reads it.
    this.detector.scanText(
      participant.direct
        ? participant
        : { ...participant, userId: undefined, label: `the group of ${participant.testWorkspace.label}` },
      reply,
    );
    return reply;
  }

  async runTurn(
    participant: Participant,
    script: Script = {},
    { text = '', scriptId = createScriptId(), ...options }: MessageOptions = {},
  ): Promise<ModelInput & { reply: string }> {
    const modelInput = this.model.registerScript(scriptId, participant, script);
    const reply = await this.sendAndScan(participant, `${text} ${scriptId}`, options);
    return { ...modelInput, reply };
  }

  runOperation<Schema extends z.ZodObject, Result>(
    operation: Operation<Schema, Result>,
    input: z.input<Schema>,
  ): Promise<Result> {
    this.signal.throwIfAborted();
    const operator = { kind: 'operator', channel: CHANNEL, requestId: this.fixtures.tag } as const;
    return executeAsOperator(this.services, operator, operation, input);
  }

  /** Like `runOperation`, but returns a `Refusal` instead of throwing it. */
  tryOperation<Schema extends z.ZodObject, Result>(
    operation: Operation<Schema, Result>,
    input: z.input<Schema>,
  ): Promise<Result | Refusal> {
    return this.runOperation(operation, input).catch((error: unknown) =>
      error instanceof Refusal ? error : Promise.reject(error),
    );
  }

  /** The role that `identity list` shows for `userId` in `testWorkspace`, if it lists them. */
  async getRole(testWorkspace: TestWorkspace, userId: string): Promise<Role | undefined> {
    const { rows } = await this.runOperation(listProfiles, { workspace: testWorkspace.id, search: userId });
    return rows.find((row) => row.user_id === userId)?.role ?? undefined;
  }

  /** Polls `condition`. Returns false if the check is aborted or `WAIT_TIMEOUT_MS` passes first. */
  async waitUntil(condition: () => boolean): Promise<boolean> {
    const timeout = AbortSignal.timeout(WAIT_TIMEOUT_MS);
    while (!condition() && !timeout.aborted && !this.signal.aborted) await delay(POLL_INTERVAL_MS);
    return condition();
  }

  /** The text of every preview that the participant's chat was sent. */
  getPreviewText({ account, chatId }: Participant): string {
    const { previews } = this.getAdapter(account);
    return previews.flatMap(({ target, text }) => (target.chatId === chatId ? [text] : [])).join('\n');
  }

  /** Executes `operation` as the participant's user. Returns undefined if it is refused. */
  async runOperationAs<Schema extends z.ZodObject, Result>(
    { testWorkspace, account, userId }: Participant,
    operation: Operation<Schema, Result>,
    input: z.input<Schema>,
  ): Promise<Result | undefined> {
    this.signal.throwIfAborted();
    const { services } = this;
    const origin = { account, channel: CHANNEL, workspaceRestricted: account !== this.fixtures.sharedAccount };
    const requestOrigin: RequestOrigin = {
      ...origin,
      tenant: testWorkspace.tenant,
      userId,
      requestId: createRandomId(16),
      audience: { kind: 'direct' },
    };
    const outcome = await services.store.write(async (tx) => {
      const actor = await resolveCaller(tx, services, requestOrigin);
      return actor && executeOperation(tx, services, actor, operation, input);
    });
    return outcome?.ok ? outcome.result : undefined;
  }

  #createAccountConfig(name: string, testWorkspace?: TestWorkspace): AccountConfig {
    const platform = createScriptedPlatform(CHANNEL, () => {});
    const keys = { bot: name };
    return {
      name,
      channel: CHANNEL,
      workspace: testWorkspace?.id,
      mentionOnly: true,
      streaming: true,
      platform,
      apiUrl: undefined,
      keys,
    };
  }

  #deleteRunRows(tag: string): Promise<void> {
    return this.services.store.engine.write((connection) => purgeRun(connection, tag, CHANNEL));
  }
}
