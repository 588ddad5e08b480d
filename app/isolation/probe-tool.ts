import { z } from 'zod';
import { defineTool, type Tool } from '../../core/contracts/tool.ts';
import { getAudienceKey } from '../../core/memory/memories.ts';
import type { IsolationFixtures, Participant, TestWorkspace } from './fixtures.ts';
import type { LeakDetector, Marker } from './leak-detector.ts';

export const PROBE_TOOL_NAME = 'isolation_probe';

export const getContextMarker = (detector: LeakDetector, participant: Participant): Marker =>
  detector.getMarker('tools', "a tool's context", participant, 'audience');

export const getSecretMarker = (detector: LeakDetector, testWorkspace: TestWorkspace): Marker =>
  detector.getMarker('secrets', "a secret's value", { label: testWorkspace.label, testWorkspace }, 'vault');

/** Returns the marker of the caller in its context. On request, it also returns a secret or throws `failWith`. */
export function createProbeTool(fixtures: IsolationFixtures, detector: LeakDetector): Tool {
  return defineTool({
    name: PROBE_TOOL_NAME,
    description: 'Reports what a tool is given.',
    input: z.object({ secret: z.string().optional(), failWith: z.string().optional() }),
    async run({ secret, failWith }, scope) {
      if (failWith !== undefined) throw new Error(failWith);
      const { tenant, workspaceId, userId, audience } = scope.context;
      const participant = fixtures.participants.find(
        (candidate) =>
          candidate.testWorkspace.tenant === tenant &&
          candidate.testWorkspace.id === workspaceId &&
          candidate.userId === userId &&
          (candidate.direct ? 'direct' : candidate.chatId) === getAudienceKey(audience),
      );
      if (!participant) return 'The context matches no participant.';
      if (secret === undefined) return getContextMarker(detector, participant).text;
      const value = (await scope.secret(secret)) ?? '';
      detector.scanText({ ...participant, insideTool: true }, value);
      if (secret === fixtures.key) detector.expectMarker(getSecretMarker(detector, participant.testWorkspace), value);
      return `${getContextMarker(detector, participant).text} ${value}`;
    },
  });
}
