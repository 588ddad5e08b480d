import { dirname, join } from 'node:path';
import { type Clock, systemClock } from '../core/common/clock.ts';
import { createLog } from '../core/common/log.ts';
import { Redactor } from '../core/common/redactor.ts';
import type { Config } from '../core/config/config.ts';
import { TenantDatabasePool } from '../core/memory/tenant-databases.ts';
import { findMissingWorkspaces, insertWorkspace } from '../core/operations/declared-workspaces.ts';
import { createServices, type Extensions, type Services } from '../core/runtime/services.ts';
import { Keyring, type KeySource } from '../core/secrets/keyring.ts';
import { TelemetryEmitter } from '../core/telemetry/events.ts';
import { openStore } from './open-store.ts';

export interface ServiceOptions {
  clock?: Clock;
  /** Defaults to standard error. */
  writeLog?(line: string): void;
  logLevel?: string;
  extensions?: Extensions;
}

/** Activates `config` at start-up or on a reload, registers its secrets for redaction and creates its workspaces. */
export async function applyConfig(services: Services, config: Config): Promise<void> {
  const { store, clock, redactor } = services;
  for (const secret of [...config.secrets, config.env.FOYER_MASTER_KEY ?? '']) redactor.add(secret);
  // Read first, so that a command that changes nothing takes no write lock.
  if ((await store.read((tx) => findMissingWorkspaces(tx, config))).length > 0) {
    await store.write(async (tx) => {
      await tx.locks.lockWorkspaceCreation();
      for (const id of await findMissingWorkspaces(tx, config)) await insertWorkspace(tx, id, clock.now());
    });
  }
  services.activeConfig.replace(config);
}

export function getKeySource({ env, identity }: Config): KeySource {
  const { backend, path } = identity.profiles;
  return {
    variable: env.FOYER_MASTER_KEY?.trim() || undefined,
    file: backend === 'memory' ? undefined : join(dirname(path), 'master.key'),
  };
}

export async function openServices(config: Config, options: ServiceOptions = {}): Promise<Services> {
  const store = await openStore(config.identity.profiles);
  const redactor = new Redactor();
  const writeLog = options.writeLog ?? ((line) => void process.stderr.write(line));
  const clock = options.clock ?? systemClock;
  const log = createLog(options.logLevel ?? config.log.level, redactor, writeLog);
  const services = createServices(
    {
      store,
      ownDatabases: new TenantDatabasePool(clock, log),
      keyring: new Keyring(getKeySource(config)),
      clock,
      log,
      steps: new TelemetryEmitter(),
      extensions: options.extensions ?? {},
      redactor,
    },
    config,
  );
  try {
    await applyConfig(services, config);
    return services;
  } catch (error) {
    await store.engine.close();
    throw error;
  }
}
