import type { z } from 'zod';
import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import type { ProxySettings } from '../common/proxy.ts';
import type { Adapter } from './adapter.ts';

/** The dependencies of an adapter, other than its account's settings. */
export interface AdapterEnvironment {
  /** The name of its `[channels.<name>]` table. */
  account: string;
  /** Replaces the platform's host for every call. No trailing slash. */
  apiUrl: string | undefined;
  /** From `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`: options for undici's `EnvHttpProxyAgent`. Absent without a proxy. */
  proxy?: ProxySettings;
  clock: Clock;
  log: Log;
}

/**
 * One line of `foyer doctor`. Unless `status` is `ok`, `detail` includes the remedy. Only `failed` fails the command.
 */
export interface DiagnosticResult {
  status: 'ok' | 'warning' | 'failed';
  detail: string;
}

/** The dependencies of `Platform.diagnose`. */
export interface DiagnosticEnvironment extends AdapterEnvironment {
  mentionOnly: boolean;
  /** The deployment's `agent.group_context_messages`. At 0, group context needs no permission. */
  groupContextMessages: number;
  /** Aborts when the check times out or finishes. */
  signal: AbortSignal;
}

/** A value of `type` in `[channels.<name>]`. Its module must not import the SDK: `create` does, on demand. */
export interface Platform<Keys = unknown> {
  /** The first part of its users' ids, and the `channel` of their context. */
  channel: string;
  /**
   * A strict object schema of the account's settings. Keys that end in `token`, `secret` or `key` are redacted from
   * logs.
   */
  keys: z.ZodObject & z.ZodType<Keys>;
  /** Reads the settings from conventional environment variables. Used when the config file has no accounts. */
  fromEnvironment?(env: Readonly<Record<string, string | undefined>>): Record<string, unknown> | undefined;
  create(keys: Keys, environment: AdapterEnvironment): Promise<Adapter>;
  /**
   * Checks the account for `foyer doctor` and `foyer init`. A server may be running the account, so this must change
   * nothing and consume no message. A thrown error becomes the last result.
   */
  diagnose?(keys: Keys, environment: DiagnosticEnvironment): AsyncIterable<DiagnosticResult>;
}
