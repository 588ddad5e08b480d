import assert from 'node:assert/strict';
import type { OwnAccount } from '../../app/library/accounts.ts';
import type { Health } from '../../core/contracts/adapter.ts';
import { eventually } from '../eventually.ts';
import type { HarnessOptions, TestHarness } from '../harness.ts';
import type { DrivenBot, DrivenPlatform, Driver, Posted, Spoken, Where } from './driver.ts';

export type StartHarness = (options: HarnessOptions) => Promise<TestHarness>;

/** A Foyer server on the driver's platform, with the account `good` and, with `withBadToken`, the account `bad`. */
export class ContractFixture {
  readonly foyer: TestHarness;
  /** The bot of the account `good`. */
  readonly bot: DrivenBot;
  readonly bots: Readonly<Record<string, DrivenBot>>;

  private constructor(foyer: TestHarness, bots: { good: DrivenBot }) {
    this.foyer = foyer;
    this.bot = bots.good;
    this.bots = bots;
    // A group's prompt also names the sender, so the model extracts the test's marker word.
    foyer.model.respond = ({ lastUserText }) => `re ${lastUserText.match(/word\w+/g)?.at(-1)}`;
  }

  /** Runs `body` with a new fixture, and always closes it. */
  static async run(
    driver: Driver,
    startHarness: StartHarness,
    withBadToken: boolean,
    body: (fixture: ContractFixture) => Promise<void>,
  ): Promise<void> {
    const platform = await driver.start();
    let fixture: ContractFixture | undefined;
    try {
      fixture = await ContractFixture.#create(driver, startHarness, platform, withBadToken);
      await fixture.#connect();
      await body(fixture);
    } finally {
      await Promise.resolve(fixture?.foyer.close()).finally(() => platform.close());
    }
  }

  static async #create(
    { platforms }: Driver,
    startHarness: StartHarness,
    platform: DrivenPlatform,
    withBadToken: boolean,
  ): Promise<ContractFixture> {
    const good = await platform.addBot();
    const bots = { ...(withBadToken && { bad: await platform.addBot({ badToken: true }) }), good };
    const channels: Record<string, unknown> = {};
    const accounts: Record<string, OwnAccount> = {};
    for (const [name, { account }] of Object.entries(bots)) {
      if ('adapter' in account) accounts[name] = account as OwnAccount;
      else channels[name] = account;
    }
    // Without group context, a message reaches the model only if it starts a turn.
    const agent = { max_output_tokens: 100_000, group_context_messages: 0 };
    const foyer = await startHarness({
      config: { channels, agent, delivery: { pace: false }, log: { level: 'debug' } },
      additions: { accounts, platforms },
      listen: good.attach !== undefined,
    });
    return new ContractFixture(foyer, bots);
  }

  readonly health = (name: string): Health | undefined => this.foyer.server.runtime.getHealth()[name];

  readonly texts = (where: Where): string[] => this.bot.posted(where).map(({ text }) => text);

  readonly modelSaw = (): string => this.foyer.model.requests.map(({ raw }) => raw).join('\n');

  /** Waits for the reply to `word`, and for whatever was queued before it. */
  readonly answered = async (where: Where, word: string): Promise<void> => {
    await eventually(() => assertIncludes(this.texts(where), `re ${word}`));
    await this.foyer.idle();
  };

  readonly ask = async (where: Where, word: string): Promise<Spoken> => {
    const deliveryHandle = await this.bot.say({ ...where, text: word });
    await this.answered(where, word);
    return deliveryHandle;
  };

  /** Makes the model return `reply`, which must end in "fin". Returns the delivered messages. */
  readonly replyWith = async (where: Where, reply: string): Promise<Posted[]> => {
    this.foyer.model.queue(reply);
    await this.bot.say({ ...where, text: 'go' });
    await eventually(() => assert.match(this.texts(where).at(-1) ?? '', /fin$/));
    await this.foyer.idle();
    return this.bot.posted(where);
  };

  readonly restart = async (whileStopped?: () => Promise<unknown>): Promise<void> => {
    await this.foyer.pause();
    await this.bot.detach?.();
    await whileStopped?.();
    await this.foyer.resume();
    await this.#connect();
  };

  async #connect(): Promise<void> {
    for (const [name, bot] of Object.entries(this.bots))
      await bot.attach?.(`${this.foyer.server.url}/channels/${name}`);
    await eventually(() => assert.deepEqual(this.health('good'), { state: 'healthy' }));
  }
}

type Searchable = string | readonly string[] | undefined;

export function assertIncludes(actual: Searchable, item: string): void {
  assert.ok(actual?.includes(item), `Expected ${JSON.stringify(item)} in ${JSON.stringify(actual)}`);
}

export function assertExcludes(actual: Searchable, item: string): void {
  assert.ok(actual?.includes(item) === false, `Expected no ${JSON.stringify(item)} in ${JSON.stringify(actual)}`);
}
