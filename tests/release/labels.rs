//! Labels, annotations and finalizers. The public constants have their values pinned in `rust`.

use std::{fs, path::Path};

use regex::Regex;

use crate::facts::{self, Facts};

/// Most are private, and some appear only on a failed Job or in a drill, so the sources are searched for them.
fn collect(path: &Path, pattern: &Regex, found: &mut Facts) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            collect(&entry.unwrap().path(), pattern, found);
        }
    } else if !path.ends_with("tests.rs") {
        let text = fs::read_to_string(path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        found.extend(pattern.captures_iter(code).map(|name| name[1].to_owned()));
    }
}

#[test]
fn every_label_and_annotation_is_still_named() {
    let pattern = Regex::new(r#"["'](revroll\.dev/[\w-]+)["']"#).unwrap();
    let mut today = Facts::new();
    collect(&facts::folder().join("../../src"), &pattern, &mut today);
    facts::assert_kept("labels", &today);
}
