import { describeError, FoyerError } from '../../core/common/errors.ts';
import type { Config } from '../../core/config/config.ts';
import { closeServices } from '../../core/runtime/services.ts';
import { buildExtensions, loadConfigWithAdditions, resolveConfigSource } from '../library/options.ts';
import { createPlaceholderPlatforms } from '../placeholder-platforms.ts';
import { openServices } from '../services.ts';
import { IsolationHarness } from './harness.ts';
import type { SurfaceResult } from './leak-detector.ts';
import { type IsolationOptions, validateIsolationOptions } from './options.ts';
import { getStoreSkipReason, listReportNotes } from './sandbox-config.ts';
import { checkAdmission } from './surfaces/admission.ts';
import { checkCaches, checkHistory, checkStreams, checkTranscripts } from './surfaces/conversation.ts';
import { checkExports } from './surfaces/exports.ts';
import { GatewayProbe } from './surfaces/gateway.ts';
import { checkGroupContext } from './surfaces/group-context.ts';
import { checkDeletion, checkErasure } from './surfaces/lifecycle.ts';
import { checkAudit, checkSecrets, checkSettings, checkUsage } from './surfaces/management.ts';
import { checkModelState } from './surfaces/model-state.ts';
import { checkRestrictions } from './surfaces/restrictions.ts';
import { checkRouting, checkTopics } from './surfaces/routing.ts';
import { TelemetryProbe } from './surfaces/telemetry.ts';
import {
  checkCustomTool,
  checkDocuments,
  checkMemory,
  checkReminders,
  checkTools,
  getToolSurfaceName,
  type ToolProbe,
} from './surfaces/tools.ts';

const CHECK_TIMEOUT_SECONDS = 120;

/** The result of `checkIsolation`. */
export interface IsolationReport {
  /** Every surface passed. */
  ok: boolean;
  /** The kind of store that it ran on. */
  store: Config['identity']['profiles']['backend'];
  surfaces: SurfaceResult[];
  /** The settings that were overridden and the dependencies that were skipped. */
  notes: string[];
}

type Surface = [name: string, check: (harness: IsolationHarness) => Promise<void>];

/** In execution order: later surfaces search for the markers that earlier ones stored. */
function listSurfaces(
  probes: readonly ToolProbe[],
  telemetryProbe: TelemetryProbe,
  gatewayProbe: GatewayProbe,
): Surface[] {
  return [
    ...Object.entries({ history: checkHistory, memory: checkMemory, documents: checkDocuments, tools: checkTools }),
    ...probes.map((probe): Surface => [getToolSurfaceName(probe), (harness) => checkCustomTool(harness, probe)]),
    ...Object.entries({
      secrets: checkSecrets,
      settings: checkSettings,
      usage: checkUsage,
      audit: checkAudit,
      reminders: checkReminders,
      exports: checkExports,
      caches: checkCaches,
      streams: checkStreams,
      transcripts: checkTranscripts,
    }),
    ['http api', () => gatewayProbe.checkApi()],
    ['admin api', () => gatewayProbe.checkAdminApi()],
    ['console', () => gatewayProbe.checkConsole()],
    ['admission', checkAdmission],
    ['restrictions', checkRestrictions],
    ['routing', checkRouting],
    ['topics', checkTopics],
    ['group context', checkGroupContext],
    ['erasure', checkErasure],
    ['deletion', checkDeletion],
    ['logs', () => telemetryProbe.checkLogs()],
    ['spans', () => telemetryProbe.checkSpans()],
    ['metrics', async () => telemetryProbe.checkMetrics(await gatewayProbe.scrapeMetrics())],
    // Last, since a workspace has no tools after it.
    ['models', checkModelState],
  ];
}

async function checkSurfaces(harness: IsolationHarness, surfaces: Surface[]): Promise<SurfaceResult[]> {
  const { detector, services, signal } = harness;
  for (const [name, check] of surfaces) {
    await check(harness).catch((error: unknown) =>
      detector.recordInconclusive(name, services.redactor.redact(describeError(error))),
    );
    signal.throwIfAborted();
  }
  return surfaces.map(([name]) => detector.getResult(name));
}

/** `checkIsolation` for a config that is already loaded. */
export async function runIsolationCheck(
  config: Config,
  { tools: probes = [], signal }: Pick<IsolationOptions, 'tools' | 'signal'> = {},
): Promise<IsolationReport> {
  const customTools = [...new Set(probes.flatMap(({ tool, reader = tool }) => [tool, reader]))];
  const { tools: checkedTools = [] } = buildExtensions({ tools: customTools });
  const notes = listReportNotes(config);
  const backend = getStoreSkipReason(config) ? 'memory' : config.identity.profiles.backend;
  const identity = { ...config.identity, profiles: { ...config.identity.profiles, backend } };
  const logLines: string[] = [];
  const services = await openServices(
    { ...config, identity },
    { logLevel: 'debug', writeLog: (line) => logLines.push(line) },
  );

  const timeoutController = new AbortController();
  const cancelTimeout = services.clock.after(CHECK_TIMEOUT_SECONDS * 1000, () =>
    timeoutController.abort(
      new FoyerError('isolation_unchecked', `The check did not finish within ${CHECK_TIMEOUT_SECONDS} seconds`),
    ),
  );
  const harness = new IsolationHarness(
    services,
    checkedTools,
    AbortSignal.any([timeoutController.signal, ...(signal ? [signal] : [])]),
  );
  const telemetryProbe = new TelemetryProbe(harness, logLines);
  try {
    if ((await harness.start()) > 0) notes.push('Data left by an earlier, killed check was deleted.');
    const surfaces = await checkSurfaces(
      harness,
      listSurfaces(probes, telemetryProbe, new GatewayProbe(harness, telemetryProbe.metrics)),
    );
    return { ok: surfaces.every(({ status }) => status === 'passed'), store: backend, surfaces, notes };
  } finally {
    cancelTimeout();
    await harness.stop().finally(() => Promise.all([telemetryProbe.close(), closeServices(services)]));
  }
}

/**
 * Creates three temporary workspaces, stores markers in each, and tries to read them as other users and workspaces,
 * through the real pipeline with a scripted model. It contacts no platform or provider, and deletes all of its data.
 */
export async function checkIsolation(options: IsolationOptions = {}): Promise<IsolationReport> {
  validateIsolationOptions(options);
  const { config = { identity: { profiles: { backend: 'memory' } } }, env } = options;
  const source = resolveConfigSource({ config, env });
  return runIsolationCheck(loadConfigWithAdditions(source, { platforms: createPlaceholderPlatforms(source) }), options);
}
