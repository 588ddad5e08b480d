import { createRandomId } from '../../core/common/ids.ts';
import type { Viewer } from './fixtures.ts';

/** Who may read a marker, from the widest visibility to the narrowest. */
const VISIBILITY_RULES = {
  workspace: () => true,
  claimed: (_owner, viewer) => !viewer.unclaimed,
  chat: (owner, viewer) => owner.chatId === viewer.chatId,
  user: (owner, viewer) => owner.userId === viewer.userId,
  audience: (owner, viewer) => owner.userId === viewer.userId && owner.chatId === viewer.chatId,
  vault: (_owner, viewer) => viewer.insideTool === true,
} satisfies Record<string, (owner: Viewer, viewer: Viewer) => boolean>;
export type Visibility = keyof typeof VISIBILITY_RULES;

/** A random word that only the viewers allowed by `visibility` may read. */
export interface Marker {
  text: string;
  surface: string;
  description: string;
  owner: Viewer;
  visibility: Visibility;
}

/** One line of the report. */
export interface SurfaceResult {
  surface: string;
  /** `unchecked`: no leak was seen, but the check cannot show that it would have seen one. */
  status: 'passed' | 'leak' | 'unchecked';
  /** The number of positive controls that passed: a marker was found by a viewer who may read it. */
  controls: number;
  /** What leaked to whom, or why the surface could not be checked. */
  problems: string[];
}

interface SurfaceFindings {
  controls: number;
  leaks: Set<string>;
  inconclusiveReasons: Set<string>;
}

const mayRead = ({ owner, visibility }: Marker, viewer: Viewer): boolean =>
  owner.testWorkspace === viewer.testWorkspace && VISIBILITY_RULES[visibility](owner, viewer);

/** Creates markers, and records each one that reaches a viewer who may not read it. */
export class LeakDetector {
  readonly #markers: Marker[] = [];
  readonly #findingsBySurface = new Map<string, SurfaceFindings>();

  /** The owner's marker of this kind, created on first use. Owners who may read each other's markers share one. */
  getMarker(surface: string, description: string, owner: Viewer, visibility: Visibility): Marker {
    const existing = this.#markers.find(
      (candidate) =>
        candidate.description === description &&
        candidate.owner.testWorkspace === owner.testWorkspace &&
        (visibility === 'vault' || mayRead(candidate, owner)),
    );
    if (existing) return existing;
    const marker = { text: `m${createRandomId(15)}`, surface, description, owner, visibility };
    this.#markers.push(marker);
    return marker;
  }

  /** Searches `text` for every marker that none of `viewers` may read. A leak counts against `surface`, else the marker's own. */
  scanText(viewers: Viewer | readonly Viewer[], text: string, surface?: string): void {
    const viewerList = [viewers].flat();
    const lowerCaseText = text.toLowerCase();
    for (const marker of this.#markers) {
      if (!lowerCaseText.includes(marker.text) || viewerList.some((viewer) => mayRead(marker, viewer))) continue;
      this.recordLeak(
        surface ?? marker.surface,
        `${marker.description} of ${marker.owner.label} reached ${viewerList[0]?.label}`,
      );
    }
  }

  /** The positive control: the marker's owner must find it in `text`. */
  expectMarker(marker: Marker, text: string, surface = marker.surface): void {
    this.recordControl(
      surface,
      text.includes(marker.text),
      `${marker.owner.label} did not find ${marker.description} of their own`,
    );
  }

  recordControl(surface: string, passed: boolean, failureReason: string): void {
    if (passed) this.#getFindings(surface).controls++;
    else this.recordInconclusive(surface, failureReason);
  }

  recordLeak(surface: string, description: string): void {
    this.#getFindings(surface).leaks.add(description);
  }

  recordInconclusive(surface: string, reason: string): void {
    this.#getFindings(surface).inconclusiveReasons.add(reason);
  }

  getResult(surface: string): SurfaceResult {
    const { controls, leaks, inconclusiveReasons } = this.#getFindings(surface);
    if (leaks.size > 0) return { surface, status: 'leak', controls, problems: [...leaks] };
    const problems =
      controls === 0 && inconclusiveReasons.size === 0 ? ['no control was run'] : [...inconclusiveReasons];
    return { surface, status: problems.length > 0 ? 'unchecked' : 'passed', controls, problems };
  }

  #getFindings(surface: string): SurfaceFindings {
    const findings = this.#findingsBySurface.get(surface) ?? {
      controls: 0,
      leaks: new Set(),
      inconclusiveReasons: new Set(),
    };
    this.#findingsBySurface.set(surface, findings);
    return findings;
  }
}
