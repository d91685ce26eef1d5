//! The order of the modules. Each uses only those before it, and no files import each other in a circle.

#![allow(clippy::unwrap_used, reason = "this is how a test fails")]

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use syn::{Attribute, Item, ItemUse, UseTree, visit::Visit};

/// For each folder, its layers from the bottom up. A module may use those of earlier layers only.
const LAYERS: [(&str, &[&[&str]]); 4] = [
    (
        "",
        &[
            &["apiserver", "http", "util"],
            &["api"],
            &["agent", "election", "fencing", "member"],
            &["calls", "kubernetes", "zookeeper"],
            &["operator"],
            &["cli"],
        ],
    ),
    (
        "election",
        &[
            &["model"],
            &["remedies", "view"],
            &["term"],
            &["status"],
            &["steps"],
            &["held", "observe"],
            &["decide", "dissolve"],
            &["conductor"],
        ],
    ),
    (
        "member",
        &[
            &["clock", "message", "signals", "verifier"],
            &["gate", "guard", "holder", "server"],
            &["standing", "start"],
            &["exec", "sidecar"],
        ],
    ),
    (
        "kubernetes",
        &[
            &["request"],
            &["cache", "stranded"],
            &["agents", "client", "lease", "node_leaders", "own_secret", "server_pods", "write"],
        ],
    ),
];

type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// The paths that one file names, the modules that it declares and the fields that it reads. Test code is left out.
#[derive(Default)]
struct Names {
    paths: Vec<Vec<String>>,
    children: Vec<String>,
    fields: Vec<String>,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.into_iter().any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Names {
    fn add(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add(&with(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add(prefix, item)),
            UseTree::Name(name) => self.paths.push(with(&name.ident)),
            UseTree::Rename(rename) => self.paths.push(with(&rename.ident)),
            UseTree::Glob(_) => self.paths.push(prefix.to_vec()),
        }
    }
}

impl Visit<'_> for Names {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_for_tests(&module.attrs) => {}
            Item::Mod(module) if module.content.is_none() => self.children.push(module.ident.to_string()),
            Item::Use(ItemUse { attrs, .. }) if is_for_tests(attrs) => {}
            Item::Use(ItemUse { tree, .. }) => self.add(&[], tree),
            other => syn::visit::visit_item(self, other),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_expr_field(&mut self, access: &syn::ExprField) {
        if let syn::Member::Named(name) = &access.member {
            self.fields.push(name.to_string());
        }
        syn::visit::visit_expr_field(self, access);
    }

    /// `pub(in crate::election)` imports nothing.
    fn visit_vis_restricted(&mut self, _: &syn::VisRestricted) {}
}

fn read(module: Module, source: &dyn Fn(&Module) -> String, files: &mut BTreeMap<Module, Names>) {
    let mut names = Names::default();
    names.visit_file(&syn::parse_file(&source(&module)).unwrap());
    for child in &names.children {
        read([&module[..], std::slice::from_ref(child)].concat(), source, files);
    }
    files.insert(module, names);
}

/// A path leads to the deepest file that it names. So an item taken from a `mod.rs` depends on all that it re-exports.
fn imports(source: &dyn Fn(&Module) -> String) -> Imports {
    let mut files = BTreeMap::new();
    read(Module::new(), source, &mut files);
    let resolve = |from: &Module, path: &[String]| {
        let mut at = from.clone();
        for segment in path {
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if files[&at].children.contains(segment) => at.push(segment.clone()),
                _ => break,
            }
        }
        (at != *from).then_some(at)
    };
    files
        .iter()
        .map(|(file, names)| (file.clone(), names.paths.iter().filter_map(|path| resolve(file, path)).collect()))
        .collect()
}

fn source_file(module: &Module) -> String {
    let stem = Path::new("src").join(module.join("/").replace("r#", ""));
    let files = [stem.with_extension("rs"), stem.join("mod.rs"), stem.join("main.rs")];
    std::fs::read_to_string(files.iter().find(|file| file.exists()).unwrap()).unwrap()
}

/// Takes away the files at either end of a chain of imports, until only circles are left.
fn in_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        let is_used = |file: &Module| before.values().any(|used| used.contains(file));
        imports.retain(|file, used| is_used(file) && used.iter().any(|other| before.contains_key(other)));
        if imports.len() == before.len() {
            return imports.keys().map(|file| file.join("::")).collect();
        }
    }
}

fn out_of_order(imports: &Imports) -> Vec<String> {
    let mut faults = Vec::new();
    for (folder, layers) in LAYERS {
        let folder = Vec::from_iter(folder.split_terminator('/').map(str::to_owned));
        let part = |module: &Module| module.strip_prefix(&folder[..])?.first().cloned();
        let layer = |name: &str| layers.iter().position(|layer| layer.contains(&name));
        for (file, used) in imports {
            let Some(user) = part(file) else { continue };
            faults.extend(layer(&user).is_none().then(|| format!("{user} is in no layer")));
            let wrong =
                used.iter().filter(|other| part(other).is_some_and(|it| it != user && layer(&it) >= layer(&user)));
            faults.extend(wrong.map(|other| format!("{} uses {}", file.join("::"), other.join("::"))));
        }
    }
    faults
}

#[test]
fn each_module_uses_only_those_before_it() {
    assert_eq!(out_of_order(&imports(&source_file)), [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(imports(&source_file)), [""; 0]);
}

#[test]
fn the_rules_read_the_status_only_through_its_record() {
    let mut files = BTreeMap::new();
    read(vec!["election".to_owned()], &source_file, &mut files);
    files.retain(|file, names| {
        file.get(1).is_none_or(|it| it != "status") && names.fields.contains(&"status".to_owned())
    });
    // `Election::record` is there.
    assert_eq!(Vec::from_iter(files.keys().map(|file| file.join("::"))), ["election::model::facts"]);
}

#[test]
fn a_circle_through_a_re_export_and_a_path_against_the_order_are_found() {
    let imports = imports(&|module| {
        let text = match module.join("::").as_str() {
            "" => "mod api; mod cli;",
            "api" => "mod spec; mod status; pub use spec::Spec; pub use status::Status;",
            "api::spec" => "use super::Status;",
            "api::status" => "fn show() { crate::cli::print() }",
            _ => "",
        };
        text.to_owned()
    });
    assert_eq!(out_of_order(&imports), ["api::status uses cli"]);
    assert_eq!(in_circles(imports), ["api", "api::spec"]);
}
