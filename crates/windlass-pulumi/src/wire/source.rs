//! Where a program declares a resource.

use percent_encoding::percent_decode_str;
use windlass_engine::SourcePosition;

use super::proto;
use crate::language::LAUNCHER_FOLDER;

/// Parts of the paths of installed packages, and of the runtimes' own code.
const NOT_THE_USERS: [&str; 9] = [
    "/node_modules/",
    "/node:",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/<frozen ",
    "/pkg/mod/",
    "/github.com/pulumi/",
    LAUNCHER_FOLDER,
];

/// The innermost frame in the user's own code. There may be none for what one of the SDK's components declares.
pub(super) fn position(
    first: Option<proto::SourcePosition>,
    trace: Option<proto::StackTrace>,
) -> Option<SourcePosition> {
    let frames = trace.into_iter().flat_map(|trace| trace.frames).filter_map(|frame| frame.pc);
    first.into_iter().chain(frames).find_map(|frame| {
        let file = percent_decode_str(frame.uri.strip_prefix("file://")?).decode_utf8_lossy().into_owned();
        let line = usize::try_from(frame.line).ok().filter(|line| *line > 0);
        (!NOT_THE_USERS.iter().any(|part| file.contains(part))).then_some(SourcePosition { file, line })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_in_packages_are_passed_over() {
        let at = |uri: &str, line| Some(proto::SourcePosition { uri: uri.to_owned(), line });
        let in_package = || at("file:///shop/node_modules/lib/index.js", 3);
        let frames = [None, in_package(), at("file:///my%20shop/index.ts", 7)].map(|pc| proto::StackFrame { pc });
        let found = position(in_package(), Some(proto::StackTrace { frames: frames.into() }));
        assert_eq!(found, Some(SourcePosition { file: "/my shop/index.ts".to_owned(), line: Some(7) }));
        assert_eq!(position(in_package(), None), None);
        assert_eq!(position(at(&format!("file:///tmp/{LAUNCHER_FOLDER}x1/launcher.py"), 1), None), None);
        assert!(position(at("file:///shop/launcher.py", 1), None).is_some());
    }
}
