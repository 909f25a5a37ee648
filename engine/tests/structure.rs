//! The shape that docs/architecture.md promises for this crate and for the core.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

type ModulePath = Vec<String>;

/// The code of each module of a crate, without its tests.
struct Crate(BTreeMap<ModulePath, String>);

/// From the top. Each may import only those after it.
const ENGINE_LAYERS: [&str; 11] = [
    "sql",
    "advice",
    "interop",
    "publisher",
    "querier",
    "mode",
    "peer",
    "context",
    "state",
    "rows",
    "system",
];

impl Crate {
    fn read(name: &str) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"), &[]);
        modules
    }

    fn add(&mut self, folder: &Path, parent: &[String]) {
        for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_parent = name == "mod" || name == "lib";
            let path = if is_parent { parent.to_vec() } else { [parent, &[name]].concat() };
            if file.is_dir() {
                self.add(&file, &path);
            } else if path.last().is_none_or(|name| name != "tests") {
                let text = fs::read_to_string(&file).unwrap();
                self.0.insert(path, text.split("#[cfg(test)]\nmod tests").next().unwrap().to_owned());
            }
        }
    }

    /// Each pair of a module and a module that it names something of.
    fn imports(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let comment = Regex::new(r"//.*").unwrap();
        let tree = Regex::new(r"\b(?:crate|super|self)(?:::\w+)*::(?:\{[^;]*\}|\w+)").unwrap();
        let mut imports = BTreeSet::new();
        for (module, code) in &self.0 {
            let code = comment.replace_all(code, "");
            for path in tree.find_iter(&code).flat_map(|found| paths_of(found.as_str())) {
                imports.insert((module.clone(), self.resolve(module, &path)));
            }
        }
        imports
    }

    /// The module that defines what `path` names, through any re-export.
    fn resolve(&self, from: &[String], path: &str) -> ModulePath {
        let mut module = from.to_vec();
        for step in path.split("::") {
            let child = [&module[..], &[step.to_owned()]].concat();
            match step {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ => {
                    return self
                        .imported_as(&module, step)
                        .map_or(module.clone(), |path| self.resolve(&module, &path));
                }
            }
        }
        module
    }

    fn imported_as(&self, module: &[String], name: &str) -> Option<String> {
        let is_ours = |path: &String| {
            let first = path.split("::").next().unwrap().to_owned();
            ["crate", "super", "self"].contains(&&*first) || self.0.contains_key(&[module, &[first]].concat())
        };
        let statements = self.0[module].split(';').filter_map(|statement| statement.rsplit_once("use "));
        let mut paths = statements.flat_map(|(_, tree)| paths_of(tree)).filter(is_ours);
        paths.find(|path| path.ends_with(&format!("::{name}")))
    }

    /// The modules that are in a circle with their siblings, or that lead into one.
    fn circles(&self) -> BTreeSet<ModulePath> {
        let mut edges = BTreeSet::new();
        for (from, to) in self.imports() {
            if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                edges.insert((from[..=fork].to_vec(), to[..=fork].to_vec()));
            }
        }
        loop {
            let importers: BTreeSet<_> = edges.iter().map(|(from, _)| from.clone()).collect();
            let before = edges.len();
            edges.retain(|(_, to)| importers.contains(to));
            if edges.len() == before {
                return importers;
            }
        }
    }

    fn modules_naming(&self, pattern: &str) -> Vec<String> {
        let pattern = Regex::new(pattern).unwrap();
        self.0.iter().filter(|(_, code)| pattern.is_match(code)).map(|(module, _)| module.join("/")).collect()
    }
}

/// The paths of a tree such as `a::{b, c::{d, e}}`.
fn paths_of(tree: &str) -> Vec<String> {
    let mut prefixes = vec![String::new()];
    let mut paths = Vec::new();
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let path = format!(
            "{}{}",
            prefixes.last().map_or("", String::as_str),
            piece.trim_end_matches(['{', '}', ',']).trim()
        );
        match piece.chars().last() {
            Some('{') => prefixes.push(path),
            Some('}') => paths.extend(prefixes.pop().map(|_| path)),
            _ => paths.push(path),
        }
    }
    paths.retain(|path| !path.is_empty() && !path.ends_with("::"));
    paths
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    for name in ["core", "engine"] {
        assert_eq!(Crate::read(name).circles(), BTreeSet::new(), "in {name}");
    }
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let module =
        |path: &[&str], code: &str| (path.iter().map(|&step| step.to_owned()).collect(), code.to_owned());
    let modules = [
        module(&[], "pub use b::inner::{One, Two};"),
        module(&["a"], "use crate::{Result, Two};"),
        module(&["b"], ""),
        module(&["b", "inner"], "fn f() { super::super::a::g() }"),
    ];
    assert_eq!(Crate(modules.into()).circles().len(), 2);
}

#[test]
fn each_layer_of_the_engine_imports_only_those_below_it() {
    let depth = |module: &ModulePath| {
        module.first().map(|name| ENGINE_LAYERS.iter().position(|layer| layer == name).unwrap())
    };
    for (from, to) in Crate::read("engine").imports() {
        assert!(to.is_empty() || depth(&from) <= depth(&to), "{from:?} imports {to:?}");
    }
}

#[test]
fn only_sql_knows_a_call() {
    for module in Crate::read("engine").modules_naming(r"&Call\b|\bCall::|\bcall::|&Work\b|\bwork::") {
        assert!(module.is_empty() || module.starts_with("sql"), "{module}");
    }
}

#[test]
fn openmined_is_named_only_in_interop_and_the_registries() {
    for module in
        ["core", "engine"].into_iter().flat_map(|name| Crate::read(name).modules_naming("(?i)openmined"))
    {
        assert!(
            module.starts_with("interop") || module == "registry" || module == "crypto/labels",
            "{module}"
        );
    }
}
