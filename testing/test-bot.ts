import { type MessageOptions, ScriptedAdapter } from '../adapters/scripted/adapter.ts';
import type { Manage } from '../app/library/foyer.ts';
import { type Additions, type FoyerOptions, resolveConfigSource } from '../app/library/options.ts';
import { validateOptions } from '../app/library/validate-options.ts';
import type { Clock } from '../core/common/clock.ts';
import { findUserIdProblem } from '../core/contracts/ids.ts';
import type { Role } from '../core/contracts/roles.ts';
import { TestHarness } from './harness.ts';
import type { ModelServer } from './model/server.ts';
import { createSandboxConfig } from './sandbox-config.ts';
import type { Toml } from './temp-deployment.ts';

const ACCOUNT = 'test';
const CHANNEL = `x-${ACCOUNT}` as const;

/** Your options for `createFoyer`. Without a `config`, the defaults are used and no file is looked for. */
export interface TestBotOptions extends FoyerOptions {
  clock?: Clock;
}

/** A group chat, for `say(text, { in: group })`. */
export interface TestGroup {
  /** Its scope id, such as `x-test:#team`. */
  readonly id: string;
}

/** A person who talks to the test bot. */
export interface TestUser {
  /** Such as `x-test:ana`. */
  readonly id: string;
  /** Sends a message, in their direct chat or a group. Returns what the bot then posted there, as one text. */
  say(text: string, where?: { in?: TestGroup }): Promise<string>;
  /** All that has reached their direct chat: replies, private answers, requests for approval and reminders. */
  readonly inbox: string[];
}

/** Foyer hides what a program's own code throws, since it may quote someone's data. A test needs to read it. */
function captureErrors({ tools, commands, handler }: Additions, errors: unknown[]): Additions {
  const wrapCallback =
    <Args extends unknown[], Result>(run: (...args: Args) => Result) =>
    async (...args: Args): Promise<Awaited<Result>> => {
      try {
        return await run(...args);
      } catch (error) {
        errors.push(error);
        throw error;
      }
    };
  return {
    tools: tools?.map((tool) => ({ ...tool, run: wrapCallback(tool.run.bind(tool)) })),
    commands: commands?.map((command) => ({ ...command, run: wrapCallback(command.run.bind(command)) })),
    handler: handler && wrapCallback(handler),
  };
}

/** Your bot in this process, on a temporary store and a scripted model. Close it when the test ends. */
export class TestBot {
  /** Script it with `queue` or `respond`, and read `requests`. By default it answers `You said: …`. */
  readonly model: ModelServer;
  /** Performs a management operation as the operator. */
  readonly manage: Manage;
  /** The JSON log lines. */
  readonly logs: readonly string[];
  /** What your tools, commands and handler have thrown, oldest first. */
  readonly errors: readonly unknown[];
  readonly #harness: TestHarness;

  private constructor(harness: TestHarness, errors: readonly unknown[]) {
    this.errors = errors;
    this.#harness = harness;
    this.model = harness.model;
    this.manage = harness.manage;
    this.logs = harness.logs;
  }

  /** Your accounts, store, providers, models, MCP servers and telemetry are ignored. */
  static async start(options: TestBotOptions = {}): Promise<TestBot> {
    const { clock, ...foyerOptions } = options;
    validateOptions(foyerOptions);
    const { config = {}, env = {}, model = [] } = foyerOptions;
    const source = resolveConfigSource({ config, env });
    const customModelIds = [model].flat().map(({ modelId }) => modelId);
    const errors: unknown[] = [];
    const harness = await TestHarness.start({
      source: ({ url }) => ({ ...source, data: createSandboxConfig(source.data as Toml, url, customModelIds) }),
      additions: {
        ...captureErrors(foyerOptions, errors),
        accounts: { [ACCOUNT]: { adapter: new ScriptedAdapter() } },
      },
      clock,
    });
    return new TestBot(harness, errors);
  }

  /** Creates a user with `role` in `workspace`, which is created if missing. With neither, the user is unregistered. */
  async user(name: string, { workspace, role }: { workspace?: string; role?: Role } = {}): Promise<TestUser> {
    const id = `${CHANNEL}:${name}`;
    const problem = findUserIdProblem(id);
    if (problem) throw new Error(`The name "${name}" ${problem}`);
    const harness = this.#harness;
    const { delivered } = harness.account(ACCOUNT);
    const messageOptions: MessageOptions & { account: string } = { account: ACCOUNT, person: { name } };
    if (workspace || role) {
      const workspaceId = await this.#ensureWorkspace(workspace);
      await this.manage('identity.assign', { user: id, workspace: workspaceId, role: role ?? 'member' });
      // `assign` moves a direct chat only out of the default workspace. This also consumes the workspace-change notice.
      await harness.say(id, `/workspace switch ${workspaceId}`, messageOptions);
    }
    const start = delivered.length;
    const getPostedTexts = (chatId: string, from: number): string[] =>
      delivered
        .slice(from)
        .flatMap(({ target, text, file }) => (target.chatId === chatId ? (file?.content ?? text) : []));
    return {
      id,
      async say(text, { in: group } = {}) {
        const startIndex = delivered.length;
        await harness.say(id, text, { ...messageOptions, group: group?.id });
        return getPostedTexts(group?.id ?? id, startIndex).join('\n');
      },
      get inbox() {
        return getPostedTexts(id, start);
      },
    };
  }

  /** A group, bound to the workspace if one is named. Everything said in it addresses the bot. */
  async group(name: string, { workspace }: { workspace?: string } = {}): Promise<TestGroup> {
    const id = `${CHANNEL}:#${name}`;
    if (workspace)
      await this.manage('workspace.bind', { place: id, workspace: await this.#ensureWorkspace(workspace) });
    return { id };
  }

  close(): Promise<void> {
    return this.#harness.close();
  }

  async #ensureWorkspace(workspace = this.#harness.server.services.config.identity.default_workspace): Promise<string> {
    const workspaces = await this.#harness.server.services.store.read((tx) => tx.workspaces.listActive());
    if (!workspaces.some(({ id }) => id === workspace)) await this.manage('workspace.create', { id: workspace });
    return workspace;
  }
}
