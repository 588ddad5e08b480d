import type { ComponentChildren, VNode } from 'preact';
import type { Role } from '../../../core/contracts/roles.ts';
import type { Viewer } from '../api-client.ts';
import { ROLE_NAMES } from '../format.ts';
import type { Action } from '../hooks.ts';

export function Field(props: { label: string; hint?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children
    <label class="field">
      <span>{props.label}</span>
      {props.children}
      {props.hint && <small>{props.hint}</small>}
    </label>
  );
}

interface FormProps {
  action: Action;
  /** The label of the submit button. */
  label: string;
  /** `getField` reads a control by name. The form is reset if this resolves to a success message. */
  submit(getField: (name: string) => string, data: FormData): Promise<string | undefined>;
  children: ComponentChildren;
}

/** A single-row form that creates a record. */
export function AddForm({ action, label, submit, children }: FormProps): VNode {
  function handleSubmit(event: Event, form: HTMLFormElement): void {
    event.preventDefault();
    const data = new FormData(form);
    action.run(async () => {
      const successMessage = await submit((name) => String(data.get(name) ?? '').trim(), data);
      if (successMessage) form.reset();
      return successMessage;
    });
  }
  return (
    <form class="fields" autocomplete="off" onSubmit={(event) => handleSubmit(event, event.currentTarget)}>
      {children}
      <button type="submit" class="primary" aria-busy={action.busy}>
        {label}
      </button>
    </form>
  );
}

/** Only an Owner, or the operator, may assign, change or remove an Owner. */
export const canManageRole = (viewer: Viewer, role: Role | null): boolean =>
  role !== 'owner' || viewer.permissions.includes('manage_workspace');

/** With `viewer`, lists only the roles that they may assign. */
export function RoleOptions({ viewer, defaultRole }: { viewer?: Viewer; defaultRole?: Role }): VNode {
  const roles = (Object.keys(ROLE_NAMES) as Role[]).filter((role) => !viewer || canManageRole(viewer, role));
  // A form reset restores the `selected` attribute, not the property.
  const markDefault = (option: HTMLOptionElement | null): void => {
    if (option) option.defaultSelected = true;
  };
  return (
    <>
      {roles.map((role) => (
        <option key={role} value={role} ref={role === defaultRole ? markDefault : undefined}>
          {ROLE_NAMES[role]}
        </option>
      ))}
    </>
  );
}
