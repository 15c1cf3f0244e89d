//! Telling the frames of a stack trace that are in the user's code from those in libraries.

/// What the path or the name of a frame in a library or a runtime has in it.
const LIBRARIES: [&str; 18] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python",
    "File \"<",
    "/node_modules/",
    "node:",
    "[eval]",
    "<anonymous>)",
    "(index ",
    "at java.",
    "at jdk.",
    "at sun.",
    "at software.amazon.",
    "at com.amazonaws.",
    "at org.apache.",
    "/pkg/mod/",
    "/usr/lib/go",
    "/usr/share/go",
];

/// Whether `line` begins a frame, as Python, Node, Java or Go prints one.
fn is_frame(line: &str) -> bool {
    let text = line.trim_start();
    let is_indented = text.len() < line.len();
    is_indented && (text.starts_with("File \"") || text.starts_with("at ") || text.contains(".go:"))
}

fn is_in_library(frame: &str) -> bool {
    let place = frame.lines().next().unwrap_or_default();
    LIBRARIES.iter().any(|mark| place.contains(mark))
}

pub(crate) fn is_own_frame(frame: &str) -> bool {
    is_frame(frame) && !is_in_library(frame)
}

/// A filter for lines in the order in which they were printed. It leaves out the frames in libraries,
/// with the source that Python prints under each, and all of Python's carets.
pub(super) fn without_libraries() -> impl FnMut(&str) -> bool {
    let mut is_in_python_library = false;
    move |line| {
        if is_frame(line) {
            is_in_python_library = is_in_library(line) && line.trim_start().starts_with("File ");
            return !is_in_library(line);
        }
        is_in_python_library &= line.starts_with("    ");
        let is_underline = line.contains('^') && line.trim_matches([' ', '^', '~']).is_empty();
        !is_in_python_library && !is_underline
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_keeps_its_error_and_the_users_own_frames() {
        let lines = [
            (true, "Traceback (most recent call last):"),
            (true, "  File \"/task/app.py\", line 9, in handle"),
            (true, "    urlopen(url)"),
            (false, "    ^^^^^^^^^^^^"),
            (false, "  File \"/usr/lib/python3.11/urllib/request.py\", line 216, in urlopen"),
            (false, "    return opener.open(url)"),
            (true, "HTTPError: 503"),
            (
                false,
                "    at process.processTicksAndRejections (node:internal/process/task_queues:95:5)",
            ),
            (true, "    at async post (/task/index.js:3:5)"),
        ];
        let mut is_shown = without_libraries();
        for (is_wanted, line) in lines {
            assert_eq!(is_shown(line), is_wanted, "{line}");
        }
    }
}
