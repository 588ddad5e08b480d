import type { z } from 'zod';
import { findClosestMatch } from '../../core/common/closest-match.ts';
import { FoyerError } from '../../core/common/errors.ts';
import { createRandomId } from '../../core/common/ids.ts';
import type { Health } from '../../core/contracts/adapter.ts';
import { executeAsOperator } from '../../core/operations/execute.ts';
import { createBootstrapInvite } from '../../core/operations/invites.ts';
import { OPERATIONS, type OperationsByName } from '../../core/operations/registry.ts';
import { closeServices, type Services } from '../../core/runtime/services.ts';
import { Server } from '../server.ts';
import { openServices } from '../services.ts';
import { listStartupWarnings } from '../startup-warnings.ts';
import { buildExtensions, type FoyerOptions, loadConfigWithAdditions, resolveConfigSource } from './options.ts';

/** Such as `workspace.create`: the same names as in the admin API. */
export type OperationName = keyof OperationsByName;
type OperationInput<Name extends OperationName> = z.input<OperationsByName[Name]['input']>;

/** Executes a management operation as the operator. Throws a `Refusal` if it is rejected. */
export type Manage = <Name extends OperationName>(
  name: Name,
  ...input: object extends OperationInput<Name> ? [input?: OperationInput<Name>] : [input: OperationInput<Name>]
) => ReturnType<OperationsByName[Name]['run']>;

export function createManageFunction(getServices: () => Services): Manage {
  async function manage(name: string, input: Record<string, unknown> = {}): Promise<unknown> {
    const operation = OPERATIONS.find((candidate) => candidate.name === name);
    if (!operation) {
      const names = OPERATIONS.map((candidate) => candidate.name);
      const closestName = findClosestMatch(String(name), names);
      const hint = closestName ? `Did you mean ${closestName}?` : `The operations are: ${names.join(', ')}`;
      throw new FoyerError('no_such_operation', `There is no operation named ${name}. ${hint}`);
    }
    const operator = { kind: 'operator', channel: 'library', requestId: createRandomId(16) } as const;
    return executeAsOperator(getServices(), operator, operation, input);
  }
  return manage as Manage;
}

/** What the operator should be shown at start-up. */
export interface Started {
  /** The HTTP gateway's URL, if it listens. */
  url: string | undefined;
  /** Set while the default workspace has no Owner. The user who sends `/join <joinCode>` becomes its Owner. */
  joinCode: string | undefined;
  /** Problems that affect single workspaces, such as a missing key. */
  warnings: string[];
}

/** One deployment in this process. Its methods do not use `this`, so they can be passed as callbacks. */
export interface Foyer {
  /** Connects the accounts and, unless `listen` is false, opens the HTTP gateway. */
  start(options?: { listen?: boolean }): Promise<Started>;
  /** Works before and after `start`. */
  manage: Manage;
  /** By account. */
  health(): Record<string, Health>;
  /** Reads the config again. Throws, and keeps the old settings, if the new ones cannot be used. */
  reload(): Promise<void>;
  /** Lets running turns finish, then closes everything. Safe to call twice. */
  stop(): Promise<void>;
}

/** Checks the config and opens the store. Nothing connects until `start`, and no signal handler is installed. */
export async function createFoyer(options: FoyerOptions = {}): Promise<Foyer> {
  const extensions = buildExtensions(options);
  // Replaced by `server.services` at the start, which also has the state of the running server.
  let services = await openServices(loadConfigWithAdditions(resolveConfigSource(options), options), {
    extensions,
    writeLog: options.log,
  });
  let starting: Promise<Server> | undefined;
  /** Settles when `start` or the latest `reload` ends. `stop` awaits it, so that no gateway opens afterwards. */
  let lastTransition: Promise<unknown> = Promise.resolve();
  let stopping: Promise<void> | undefined;

  function requireServices(): Services {
    if (stopping) throw new FoyerError('stopped', 'This Foyer has stopped: create another');
    return services;
  }

  function stop(): Promise<void> {
    // A server that could not start has closed the services itself.
    stopping ??= starting
      ? starting.then(
          (server) => lastTransition.then(() => server.stop()),
          () => {},
        )
      : closeServices(services);
    return stopping;
  }

  return {
    async start({ listen = true } = {}) {
      requireServices();
      if (starting) throw new FoyerError('already_started', 'A Foyer starts once: create another');
      starting = Server.start(services);
      const started = starting.then(async (server) => {
        services = server.services;
        if (listen) await server.listen();
        return {
          url: server.url,
          joinCode: await createBootstrapInvite(services),
          warnings: await listStartupWarnings(services),
        };
      });
      lastTransition = started.catch(() => {});
      return started.catch((error: unknown) => stop().then(() => Promise.reject(error)));
    },
    manage: createManageFunction(requireServices),
    health: () => services.running?.getHealth() ?? {},
    async reload() {
      requireServices();
      const server = starting;
      if (!server) throw new FoyerError('not_started', 'Call start before reload');
      const reloaded = lastTransition.then(async () =>
        (await server).reload(loadConfigWithAdditions(resolveConfigSource(options), options)),
      );
      lastTransition = reloaded.catch(() => {});
      await reloaded;
    },
    stop,
  };
}
