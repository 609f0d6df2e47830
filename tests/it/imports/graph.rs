//! Finding circles among sibling modules.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::modules::ModulePath;

/// For each module, the siblings that it uses, each with one example.
type Graph<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], String>>;

/// Describes the shortest circle through each module that is in one. `uses` has pairs of a user and what it uses.
pub fn circles(uses: &[(ModulePath, ModulePath)]) -> Vec<String> {
    let mut graph = Graph::new();
    for (from, to) in uses {
        // The paths never differ if one module is inside the other.
        if let Some(depth) = from.iter().zip(to).position(|(from, to)| from != to) {
            let example = format!("{} uses {}", from.join("::"), to.join("::"));
            graph.entry(&from[..=depth]).or_default().insert(&to[..=depth], example);
        }
    }
    let mut seen = BTreeSet::new();
    let circles = graph.keys().filter_map(|start| shortest_circle(&graph, start));
    let describe = |circle: Vec<&[String]>| {
        let names: Vec<_> = circle.iter().map(|module| module.join("::")).collect();
        let examples: Vec<_> = circle.windows(2).map(|step| graph[step[0]][step[1]].as_str()).collect();
        format!("{} ({})", names.join(" -> "), examples.join("; "))
    };
    circles.filter(|circle| seen.insert(BTreeSet::from_iter(circle.clone()))).map(describe).collect()
}

fn shortest_circle<'a>(graph: &Graph<'a>, start: &'a [String]) -> Option<Vec<&'a [String]>> {
    let (mut paths, mut reached) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(path) = paths.pop_front() {
        for &next in graph.get(path[path.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&path[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if reached.insert(next) {
                paths.push_back(longer);
            }
        }
    }
    None
}
