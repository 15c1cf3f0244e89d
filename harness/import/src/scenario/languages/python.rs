use super::{Language, quoted_after};

pub(super) static PYTHON: Language = Language {
    key: "python",
    endings: &["py"],
    has_dotted_paths: true,
    packages: ("PYTHONPATH", "python"),
    // One that has been activated is the user's own choice, and is on the PATH already.
    own_interpreter: |folder| {
        let mut usual = [".venv/bin", "venv/bin"].into_iter().map(|it| folder.join(it));
        usual
            .find(|it| it.join("python3").is_file())
            .filter(|_| std::env::var_os("VIRTUAL_ENV").is_none())
    },
    missing: |error| quoted_after(error, "No module named "),
    installers: &[
        ("uv.lock", "uv sync"),
        ("poetry.lock", "poetry install"),
        ("Pipfile", "pipenv install"),
        ("requirements.txt", "pip install -r requirements.txt"),
        ("pyproject.toml", "pip install ."),
    ],
    installer_of_one: "pip install",
    provided: "boto",
};
