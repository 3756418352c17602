//! A job's environment on one node, and the way from there to its settings.

use std::io::Read;

use fabdoctor_topology::{Source, Unknown};
use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

use crate::{
    Assignment, ConfRules, Origin, Settings, TopologyFileState, TopologySetting, Value, Version,
    concerns_job, conf, topology_file,
};

const DOCUMENT: &str = "job.json";
const MAX_OWN_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// Strongest first.
    assignments: Vec<Assignment>,
    /// From the password database, which is where NCCL looks for `~/.nccl.conf`.
    home: Option<String>,
    working_directory: Option<String>,
    /// The values typed on this command line. Only these may name the caller's own files.
    #[serde(skip)]
    typed: Vec<Assignment>,
}

impl Job {
    /// A job that would inherit this process's environment.
    pub fn of_this_process() -> Self {
        let variables = std::env::vars_os().map(|(name, value)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        });
        let directory = std::env::current_dir().ok();
        Self::from_environment(variables, &Origin::Environment, Uid::current(), directory)
    }

    pub(crate) fn from_environment(
        variables: impl Iterator<Item = (String, String)>,
        origin: &Origin,
        user: Uid,
        working_directory: Option<std::path::PathBuf>,
    ) -> Self {
        let assign = |(name, value)| Assignment::new(name, Value::Text(value), origin.clone());
        let text = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
        Self {
            assignments: variables.filter(|(name, _)| concerns_job(name)).map(assign).collect(),
            home: User::from_uid(user).ok().flatten().map(|user| text(user.dir)),
            working_directory: working_directory.map(text),
            ..Self::default()
        }
    }

    /// The job stored in a capture, or an empty one.
    pub fn stored_in(source: &Source) -> Self {
        source.document(DOCUMENT).unwrap_or_default()
    }

    /// Adds an assignment that is stronger than all so far.
    pub fn assign(&mut self, assignment: Assignment) {
        if matches!(assignment.origin, Origin::Flag(_)) {
            self.typed.push(assignment.clone());
        }
        self.assignments.insert(0, assignment);
    }

    /// Adds the job to `source`, for a capture. Only allow-listed variables go in.
    pub fn add_to(&self, source: &mut Source) {
        let mut kept = self.clone();
        kept.assignments.retain(|assignment| concerns_job(&assignment.name));
        source.provide(DOCUMENT, &kept);
    }

    /// Reads every file that the job's settings could lead to, under any release.
    pub fn read_everything(&self, source: &Source, nccl: Version) {
        Self::stored_in(source);
        // What a flag hides now, another flag may uncover when the capture is replayed.
        for hidden in 0..=self.assignments.len() {
            let job = Self { assignments: self.assignments[hidden..].to_vec(), ..self.clone() };
            for (reads_conf_file_variable, strips_carriage_return) in
                [(false, false), (true, false), (true, true)]
            {
                job.settings(
                    source,
                    nccl,
                    ConfRules { reads_conf_file_variable, strips_carriage_return },
                );
            }
        }
        topology_file::lying_around(source);
    }

    /// Adds the node's `nccl.conf` files, and loads the topology file that results.
    pub fn settings(&self, source: &Source, nccl: Version, rules: ConfRules) -> Settings {
        let mut settings = Settings::new(nccl, self.assignments.iter().cloned());
        let text = |name| settings.get(name).and_then(|setting| setting.winner.text());
        let named = text("NCCL_CONF_FILE")
            .filter(|path| rules.reads_conf_file_variable && !path.is_empty());
        let own_conf = named.and_then(|path| {
            Some(conf::parse(path, &self.callers_file(source, &settings, "NCCL_CONF_FILE")?, rules))
        });
        let home = self.home.as_deref().or(text("HOME")).unwrap_or("/root").trim_end_matches('/');
        let first = named.map_or(format!("{home}/.nccl.conf"), |path| self.inside_node(path));
        let user_conf = own_conf.unwrap_or_else(|| conf::read(source, &first, rules));
        for assignment in user_conf.into_iter().chain(conf::read(source, conf::SYSTEM_FILE, rules))
        {
            settings.add_weaker(assignment);
        }
        settings.topology = self.topology(source, &settings);
        settings
    }

    fn topology(&self, source: &Source, settings: &Settings) -> Option<TopologySetting> {
        let Some(path) = settings.text("NCCL_TOPO_FILE") else {
            let path = topology_file::DEFAULT_PATH.to_owned();
            let state = topology_file::load(source, &path);
            let is_there = !matches!(state, TopologyFileState::Unreadable(_));
            return is_there.then_some(TopologySetting { path, state });
        };
        // An empty value is the usual way to switch the default file off.
        if path.is_empty() {
            return None;
        }
        let state = match self.callers_file(source, settings, "NCCL_TOPO_FILE") {
            Some(content) => topology_file::parse(&content),
            None => topology_file::load(source, &self.inside_node(path)),
        };
        // A capture holds the files that its own job names, and cannot speak for others.
        let named_since =
            settings.get("NCCL_TOPO_FILE").is_some_and(|s| self.typed.contains(&s.winner));
        let state = match state {
            TopologyFileState::Unreadable(Unknown::Absent)
                if source.is_capture() && named_since =>
            {
                TopologyFileState::Unreadable(Unknown::NotRecorded)
            }
            state => state,
        };
        Some(TopologySetting { path: path.to_owned(), state })
    }

    fn inside_node(&self, path: &str) -> String {
        match &self.working_directory {
            Some(directory) if !path.starts_with('/') => format!("{directory}/{path}"),
            _ => path.to_owned(),
        }
    }

    /// The caller's own file, if the variable was typed here and the node has no such file.
    fn callers_file(&self, source: &Source, settings: &Settings, name: &str) -> Option<Vec<u8>> {
        let path = Some(&settings.get(name)?.winner)
            .filter(|winner| self.typed.contains(winner))?
            .text()?;
        if source.is_live()
            || source.read_filtered(&self.inside_node(path), |_| Vec::new()) != Err(Unknown::Absent)
        {
            return None;
        }
        let mut content = Vec::new();
        std::fs::File::open(path).ok()?.take(MAX_OWN_FILE_BYTES).read_to_end(&mut content).ok()?;
        Some(content)
    }
}
