use super::{Language, quoted_after};

pub(super) static NODE: Language = Language {
    key: "node",
    endings: &["js", "mjs", "cjs", "ts", "mts", "cts"],
    has_dotted_paths: false,
    packages: ("NODE_PATH", "nodejs/node_modules"),
    own_interpreter: |_| None,
    missing: |error| {
        let named = ["Cannot find module ", "Cannot find package ", "Could not resolve "]
            .iter()
            .find_map(|it| quoted_after(error, it));
        named.filter(|it| !it.starts_with(['.', '/']))
    },
    installers: &[
        ("pnpm-lock.yaml", "pnpm install"),
        ("yarn.lock", "yarn install"),
        ("package-lock.json", "npm ci"),
        ("package.json", "npm install"),
    ],
    installer_of_one: "npm install --no-save",
    provided: "@aws-sdk/",
};
