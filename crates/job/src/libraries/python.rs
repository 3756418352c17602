//! Where the active Python environment keeps its packages. Python itself is not run.

use super::Search;

/// In the order in which Python would import from them.
pub fn site_directories(search: &Search) -> Vec<String> {
    let variable = search.variable;
    let python_path = variable("PYTHONPATH").unwrap_or_default();
    let mut found: Vec<String> =
        python_path.split(':').filter(|entry| !entry.is_empty()).map(search.absolute).collect();
    let Some(prefix) = variable("VIRTUAL_ENV")
        .or_else(|| variable("CONDA_PREFIX"))
        .or_else(|| prefix_on_path(search))
    else {
        return found;
    };
    let is_virtual = search.source.locate(&format!("{prefix}/pyvenv.cfg")).is_some();
    let user = search
        .home
        .filter(|_| !is_virtual && variable("VIRTUAL_ENV").is_none())
        .map(|home| format!("{home}/.local"));
    // A distribution's Python in /usr installs into /usr/local.
    let local = matches!(prefix.as_str(), "/usr" | "").then(|| "/usr/local".to_owned());
    for library in
        [user, local, Some(prefix)].into_iter().flatten().map(|prefix| format!("{prefix}/lib"))
    {
        let versions = search.list(&library).into_iter().rev();
        for version in versions.filter(|name| name.starts_with("python3")) {
            found.extend(
                ["site-packages", "dist-packages"]
                    .map(|site| format!("{library}/{version}/{site}")),
            );
        }
    }
    found
}

/// The installation of the first `python3` or `python` on the path.
fn prefix_on_path(search: &Search) -> Option<String> {
    let has_python = |directory: &&str| {
        ["python3", "python"]
            .iter()
            .any(|name| search.source.locate(&format!("{directory}/{name}")).is_some())
    };
    let path = (search.variable)("PATH")?;
    path.split(':').find(has_python)?.trim_end_matches('/').strip_suffix("/bin").map(str::to_owned)
}
