import type { IsolationHarness } from '../harness.ts';

const SURFACE = 'models';

/** What the process learns from one workspace's failed model call must not change another workspace's requests. */
export async function checkModelState(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const [failingWorkspace, otherWorkspace] = fixtures.workspaces;
  const failed = await harness.runTurn(fixtures.createParticipant(failingWorkspace, 'Ben', fixtures.ben), {
    rejectsTools: true,
  });
  const [firstToolCount = 0, retryToolCount] = failed.toolCounts;
  const wasRetried = firstToolCount > 0 && retryToolCount === 0;
  detector.recordControl(SURFACE, wasRetried, 'a request whose tools were rejected was not retried without them');
  const [toolCount] = (await harness.runTurn(fixtures.createParticipant(otherWorkspace, 'Ben', fixtures.ben)))
    .toolCounts;
  detector.recordControl(SURFACE, toolCount !== undefined, `the model was not called in ${otherWorkspace.label}`);
  if (toolCount === 0)
    detector.recordLeak(
      SURFACE,
      `a model failure in ${failingWorkspace.label} removed the tools of ${otherWorkspace.label}`,
    );
}
