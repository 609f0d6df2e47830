use anyhow::Result;
use taskward_actors::pool::check_name;

use super::render::{self, plain};
use super::{Caller, Exit, output};
use crate::fleet::{Node, NodeList};

const EXAMPLES: &str = "\
Examples:
  taskward fleet nodes
  taskward fleet drain builder-2           Let it finish its tasks, and give it no new ones
  taskward fleet drain --undo builder-2
  taskward fleet forget builder-2          Use this when the machine will not come back

A node is one machine's daemon. The fleet is set up under [fleet] in config.toml.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the nodes, with their pools and load
    Nodes,
    /// Stop a node from taking new tasks. Its current tasks keep running
    Drain {
        /// The node's name [default: this machine's node]
        #[arg(value_parser = node)]
        node: Option<String>,
        /// Let the node take new tasks again
        #[arg(long)]
        undo: bool,
    },
    /// Remove a node that no longer answers, and mark its tasks as lost
    Forget {
        /// The node's name
        #[arg(value_parser = node)]
        node: String,
    },
}

fn node(name: &str) -> taskward::Result<String> {
    check_name("node", name).map(|()| name.to_owned())
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let client = &caller.client;
        match self.action {
            Action::Nodes => caller.show(&client.nodes()?, |NodeList { nodes, .. }| table(nodes))?,
            Action::Drain { node, undo } => {
                let name = node.map_or_else(|| client.nodes().map(|list| list.own), Ok)?;
                let node = client.drain(&name, !undo)?;
                caller.show(&node, |node| table(std::slice::from_ref(node)))?;
                if !node.reachable {
                    output::hint(format_args!("{name} is silent, and will learn of this when it returns"));
                }
            }
            Action::Forget { node } => {
                let lost = client.forget(&node)?;
                caller.show(&lost, |lost| lost.tasks.iter().map(|task| render::result(task) + "\n").collect())?;
            }
        }
        Ok(Exit::SUCCESS)
    }
}

fn table(nodes: &[Node]) -> String {
    let row = |node: &Node| {
        let state = match (node.reachable, node.drained) {
            (true, false) => "up",
            (true, true) => "drained",
            (false, false) => "silent",
            (false, true) => "silent, drained",
        };
        let count = |count: Option<u32>| count.map_or("-".into(), |count| count.to_string());
        let pools = if node.pools.is_empty() { "-".into() } else { plain(&node.pools.join(",")) };
        vec![plain(&node.name), state.into(), count(node.running), count(node.slots), pools, plain(&node.version)]
    };
    render::table(&["NODE", "STATE", "RUNNING", "SLOTS", "POOLS", "VERSION"], nodes.iter().map(row))
}
