import js from '@eslint/js';
import globals from 'globals';

// Session text must never reach a parser of markup.
const markupSinks = [
  'innerHTML',
  'outerHTML',
  'insertAdjacentHTML',
  'setHTMLUnsafe',
  'createContextualFragment',
  'srcdoc',
];

export default [
  { ignores: ['.ci/cache/'] },
  js.configs.recommended,
  {
    files: ['internal/view/viewer/assets/**/*.js'],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'no-eval': 'error',
      'prefer-const': 'error',
      'no-restricted-properties': [
        'error',
        ...markupSinks.map((property) => ({ property, message: 'Build elements with h().' })),
      ],
    },
  },
  {
    files: ['integrations/**/*.{js,cjs}', 'e2e/**/*.mjs', 'tools/**/*.mjs'],
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: 'error', 'no-eval': 'error', 'prefer-const': 'error' },
  },
];
