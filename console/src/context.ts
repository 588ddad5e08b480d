import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Viewer } from './api-client.ts';

export interface ConfirmationPrompt {
  title: string;
  body: string;
  /** The label of the confirm button. */
  action: string;
  danger?: boolean;
}

/** The value that `Layout` provides to every page. */
export interface ConsoleContextValue {
  viewer: Viewer;
  /** Fetches the signed-in user and their current role again. */
  refreshViewer(): void;
  notify(text: string, tone?: 'success' | 'error'): void;
  confirm(prompt: ConfirmationPrompt): Promise<boolean>;
}

export interface PageProps {
  workspace: string;
}

export const ConsoleContext = createContext<ConsoleContextValue | undefined>(undefined);

export function useConsole(): ConsoleContextValue {
  const value = useContext(ConsoleContext);
  if (!value) throw new Error('useConsole was called outside a ConsoleContext provider');
  return value;
}

export const isOperator = (viewer: Viewer): boolean => viewer.workspace === null;
