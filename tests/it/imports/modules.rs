//! Reading a crate's modules, and resolving the paths in them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// The names that lead from the crate's root to a module.
pub type ModulePath = Vec<String>;
/// A path as the source has it, such as `super::a::B`.
type SourcePath = Vec<String>;

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    imported: BTreeMap<String, SourcePath>,
    globs: Vec<SourcePath>,
    /// Every path in its imports and its code.
    paths: BTreeSet<SourcePath>,
}

/// A module, or an item in it.
struct Target {
    module: ModulePath,
    is_item: bool,
}

pub struct Modules(BTreeMap<ModulePath, Module>);

impl Modules {
    pub fn read(root: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(Vec::new(), &parse(root), root.parent().unwrap());
        modules
    }

    /// `folder` has the files of the module's children.
    fn add(&mut self, path: ModulePath, items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            let (name, attributes) = name_and_attributes(item);
            match item {
                _ if attributes.iter().any(is_test_only) => {}
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let (file, folder) = (folder.join(format!("{name}.rs")), folder.join(&name));
                    let items = match &child.content {
                        Some((_, items)) => items.clone(),
                        None if file.exists() => parse(&file),
                        None => parse(&folder.join("mod.rs")),
                    };
                    self.add([&path[..], &[name]].concat(), &items, &folder);
                }
                _ => {
                    module.defined.extend(name.map(ToString::to_string));
                    module.visit_item(item);
                }
            }
        }
        self.0.insert(path, module);
    }

    /// Each module, paired with each module that it uses.
    pub fn uses(&self) -> Vec<(ModulePath, ModulePath)> {
        let mut uses = Vec::new();
        for (user, module) in &self.0 {
            for path in &module.paths {
                // Each prefix too, as a path also uses the module that re-exports its item.
                let targets = (1..=path.len()).filter_map(|length| self.resolve(user, &path[..length], &[]));
                // One word that names a module is a local variable.
                let targets = targets.filter(|target| target.is_item || path.len() > 1);
                uses.extend(targets.map(|target| (user.clone(), target.module)));
            }
        }
        uses
    }

    /// `None` for a path outside the crate. `pending` has the lookups under way, which must not be repeated.
    fn resolve(&self, from: &ModulePath, path: &[String], pending: &[(&ModulePath, &str)]) -> Option<Target> {
        let mut target = Target { module: from.clone(), is_item: false };
        for name in path {
            match name.as_str() {
                _ if target.is_item => break,
                "crate" => target.module.clear(),
                "super" => drop(target.module.pop()),
                "self" => {}
                name => target = self.look_up(&target.module, name, pending)?,
            }
        }
        Some(target)
    }

    fn look_up(&self, path: &ModulePath, name: &str, pending: &[(&ModulePath, &str)]) -> Option<Target> {
        let (module, child) = (&self.0[path], [&path[..], &[name.to_owned()]].concat());
        if self.0.contains_key(&child) {
            return Some(Target { module: child, is_item: false });
        }
        if module.defined.contains(name) {
            return Some(Target { module: path.clone(), is_item: true });
        }
        if pending.contains(&(path, name)) {
            return None;
        }
        let pending = [pending, &[(path, name)]].concat();
        if let Some(import) = module.imported.get(name) {
            return self.resolve(path, import, &pending);
        }
        let globs = module.globs.iter().filter_map(|glob| self.resolve(path, glob, &pending));
        globs.filter(|glob| !glob.is_item).find_map(|glob| self.look_up(&glob.module, name, &pending))
    }
}

impl Module {
    fn add_import(&mut self, prefix: &[String], tree: &UseTree) {
        let path_to = |name: &syn::Ident| {
            prefix.iter().cloned().chain((name != "self").then(|| name.to_string())).collect::<Vec<_>>()
        };
        let (name, path) = match tree {
            UseTree::Path(step) => return self.add_import(&path_to(&step.ident), &step.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_import(prefix, tree)),
            UseTree::Glob(_) => {
                self.globs.push(prefix.to_vec());
                (None, prefix.to_vec())
            }
            UseTree::Name(import) => (path_to(&import.ident).pop(), path_to(&import.ident)),
            UseTree::Rename(import) => (Some(import.rename.to_string()), path_to(&import.ident)),
        };
        self.imported.extend(name.map(|name| (name, path.clone())));
        self.paths.insert(path);
    }

    /// A macro's arguments are not parsed, so this takes each run of words with `::` between them for a path.
    fn add_paths_in(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(word) if colons == 2 => {
                    path.push(word.to_string());
                    self.paths.insert(path.clone());
                }
                TokenTree::Ident(word) => path = vec![word.to_string()],
                TokenTree::Group(group) => self.add_paths_in(group.stream()),
                _ => path.clear(),
            }
            colons = 0;
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        self.add_import(&[], &import.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_paths_in(call.tokens.clone());
        visit::visit_macro(self, call);
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("cannot parse {}: {error}", file.display())).items
}

fn name_and_attributes(item: &Item) -> (Option<&syn::Ident>, &[Attribute]) {
    match item {
        Item::Const(item) => (Some(&item.ident), &item.attrs),
        Item::Enum(item) => (Some(&item.ident), &item.attrs),
        Item::Fn(item) => (Some(&item.sig.ident), &item.attrs),
        Item::Impl(item) => (None, &item.attrs),
        Item::Macro(item) => (item.ident.as_ref(), &item.attrs),
        Item::Mod(item) => (Some(&item.ident), &item.attrs),
        Item::Static(item) => (Some(&item.ident), &item.attrs),
        Item::Struct(item) => (Some(&item.ident), &item.attrs),
        Item::Trait(item) => (Some(&item.ident), &item.attrs),
        Item::Type(item) => (Some(&item.ident), &item.attrs),
        Item::Use(item) => (None, &item.attrs),
        _ => (None, &[]),
    }
}

fn is_test_only(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
}
