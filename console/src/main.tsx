import { render } from 'preact';
import { App } from './app.tsx';
import { suppressRepeatedActivations } from './repeated-activation.ts';

suppressRepeatedActivations();
render(<App />, document.body);
