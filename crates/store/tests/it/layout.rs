use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use workflow_store::layout::{Folders, Layout, LayoutOptions, Repo, Slug};

use crate::support::{assert_mentions, mode, names_in, scratch};

const PLANS: &str = ".engineering/artifacts/planning";

fn repo() -> Repo {
    Repo::parse("acme/shop").unwrap()
}

fn slug(text: &str) -> Slug {
    Slug::parse(text).unwrap()
}

/// Paths are relative to `root`, and an empty one is unset.
fn options(root: &Path, workspace: &str, engineering_dir: &str, repo: Option<Repo>) -> LayoutOptions {
    let path = |text: &str| (!text.is_empty()).then(|| root.join(text));
    LayoutOptions {
        workspace: path(workspace),
        engineering_dir: path(engineering_dir),
        install_dir: root.join("install"),
        repo,
        ..LayoutOptions::default()
    }
}

fn layout(root: &Path, workspace: &str) -> Layout {
    Layout::new(options(root, workspace, "", None)).unwrap()
}

fn plant(folder: PathBuf, file: &str) -> PathBuf {
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(file), "{}").unwrap();
    folder
}

#[test]
fn each_layout_has_its_planning_root() {
    let (_guard, root) = scratch();
    let installed = "install/projects/shop/.engineering";
    for (workspace, engineering_dir, process_repo, expected, is_multi_root) in [
        ("work", "", None, "work/.engineering", false),
        ("work", "", Some(repo()), "work/.engineering", false),
        ("work", "plans", None, "plans", false),
        ("", "plans", Some(repo()), installed, false),
        ("install/projects/shop/.worktrees", "", Some(repo()), installed, false),
        ("install/worktrees/shop", "", Some(repo()), installed, false),
        ("install/worktrees/acme/shop", "", Some(repo()), installed, false),
        ("install/worktrees/shop", "plans", Some(repo()), "plans", false),
        ("projects", "", None, "projects/shop/.engineering", true),
        ("projects", "", Some(repo()), "projects/.engineering", false),
        ("install/projects", "", Some(repo()), installed, true),
        ("install/worktrees", "install/projects", Some(repo()), installed, true),
    ] {
        let options = options(&root, workspace, engineering_dir, process_repo);
        let layout = Layout::new(options.clone()).unwrap();
        let found = (layout.planning_root(Some(&repo())).unwrap(), layout.is_multi_root());
        assert_eq!(found, (root.join(expected).join("artifacts/planning"), is_multi_root), "{options:?}");
    }
    assert!(names_in(&root).is_empty());
    assert_mentions(layout(&root, "projects").planning_root(None).unwrap_err(), &["`repo`"]);
    assert_eq!(layout(&root, "").workspace(), Path::new(".").canonicalize().unwrap());
}

#[test]
fn the_planning_path_can_be_replaced_but_not_leave() {
    let (_guard, root) = scratch();
    let with =
        |path: &str| Layout::new(LayoutOptions { planning_slug: Some(path.into()), ..options(&root, "w", "", None) });
    assert_eq!(with("docs/plans").unwrap().planning_root(None).unwrap(), root.join("w/docs/plans"));
    assert_mentions(with("../plans").unwrap_err(), &["PLANNING_SLUG"]);
}

#[test]
fn the_scope_ignores_spelling_and_existence() {
    let (_guard, root) = scratch();
    symlink(&root, root.join("alias")).unwrap();
    let before = layout(&root, "alias/work/");
    fs::create_dir(root.join("work")).unwrap();
    assert_eq!(before.scope(), layout(&root, "work").scope());
}

#[test]
fn folders_are_private_and_never_created_outside() {
    let (_guard, root) = scratch();
    let folder = layout(&root, "work").create_folder(Some(&repo()), &slug("fix")).unwrap();
    assert_eq!(layout(&root, "work").create_new_folder(Some(&repo()), &slug("fix")).unwrap(), None);
    assert_eq!((mode(&folder), folder), (0o700, root.join("work").join(PLANS).join("fix")));

    fs::create_dir(root.join("outside")).unwrap();
    fs::create_dir(root.join("linked")).unwrap();
    symlink("../outside", root.join("linked/.engineering")).unwrap();
    assert_mentions(layout(&root, "linked").create_folder(None, &slug("fix")).unwrap_err(), &["leads out of"]);
    assert!(names_in(&root.join("outside")).is_empty());
}

#[test]
fn lookup_reaches_any_depth_and_stays_inside() {
    let (_guard, root) = scratch();
    let plans = root.join("work").join(PLANS);
    let deep = plant(plans.join("archive/2025/fix"), "session.json");
    let older = plant(plans.join("fix"), "workflow-state.json");
    let linked = plant(root.join("work/kept/renamed"), ".session-token");
    plant(plans.join("drafts/fix"), "README.md");
    symlink(&linked, plans.join("alias")).unwrap();
    symlink(&deep, plans.join("archive/fix")).unwrap();
    symlink(&plans, plans.join("archive/cycle")).unwrap();
    symlink("knot", plans.join("knot")).unwrap();
    symlink("nowhere", plans.join("dangling")).unwrap();
    symlink(plant(root.join("outside/fix"), "session.json"), plans.join("escape")).unwrap();

    let layout = layout(&root, "work");
    assert_eq!(layout.find_slug(&slug("fix")).unwrap(), [&*deep, &*older]);
    assert_eq!(layout.find_slug(&slug("alias")).unwrap(), [&*linked]);
    assert!(layout.find_slug(&slug("escape")).unwrap().is_empty());
    assert_eq!(layout.session_folders().unwrap(), [deep, older, linked]);
}

#[test]
fn a_path_that_cannot_be_followed_is_an_error() {
    let (_guard, root) = scratch();
    let plans = plant(root.join("work").join(PLANS), "README.md");
    // Unlike a lack of permission, this stops the superuser too.
    symlink("x".repeat(300), plans.join("overlong")).unwrap();
    assert_mentions(layout(&root, "work").find_slug(&slug("fix")).unwrap_err(), &["cannot read", "overlong"]);
}

#[test]
fn strays_under_the_install_directory_come_second() {
    let (_guard, root) = scratch();
    let layout = layout(&root, "work");
    let stray = plant(root.join("install/projects/shop").join(PLANS).join("fix"), "session.json");
    assert_eq!(layout.find_slug(&slug("fix")).unwrap(), [stray]);
    let own = plant(root.join("work").join(PLANS).join("fix"), "session.json");
    assert_eq!(layout.find_slug(&slug("fix")).unwrap(), [own]);
    assert_eq!(layout.search_roots().unwrap().len(), 2);
}

#[test]
fn multi_root_searches_projects_with_and_without_owners() {
    let (_guard, root) = scratch();
    let in_project = |project: &str| plant(root.join("projects").join(project).join(PLANS).join("fix"), "session.json");
    let [owned, plain, _hidden] = ["acme/shop", "blog", ".trash/blog"].map(in_project);
    let layout = layout(&root, "projects");
    assert_eq!((layout.repo_of_folder(&owned), layout.repo_of_folder(&plain)), (Some(repo()), None));
    assert_eq!(layout.find_slug(&slug("fix")).unwrap(), [owned, plain]);
}

#[test]
fn presentation_drops_only_an_owner() {
    let (_guard, root) = scratch();
    let present = |workspace, engineering_dir, path: &str| {
        let options = LayoutOptions {
            host_projects_root: Some("/host/projects/".into()),
            host_worktree_root: Some("/host/trees".into()),
            ..options(&root, workspace, engineering_dir, None)
        };
        Layout::new(options).unwrap().present(&root.join(path))
    };
    assert_eq!(present("projects", "", "projects/acme/shop/.engineering/a"), "/host/projects/shop/.engineering/a");
    assert_eq!(present("projects", "", "projects/shop/.engineering/a"), "/host/projects/shop/.engineering/a");
    assert_eq!(present("w", "w/e", "w/e/artifacts/planning/a"), "/host/projects/artifacts/planning/a");
    assert_eq!(present("w", "w/e", "w/elsewhere"), "/host/trees/elsewhere");
    assert_eq!(Path::new(&present("w", "", "other")), root.join("other"));
}

#[test]
fn names_take_their_usual_forms_and_no_others() {
    for text in [" acme/shop/ ", "acme/shop.git", "https://example.com/acme/shop.git/", "git@example.com:acme/shop"] {
        assert_eq!(Repo::parse(text).unwrap().to_string(), "acme/shop");
    }
    for text in ["", "shop", "acme/..", "../shop", "a/b/c", "acme/sh op", "https:///acme/shop"] {
        assert_mentions(Repo::parse(text).unwrap_err(), &["`owner/name`"]);
    }
    for text in ["", ".", "..", "a/b", "a\\b", "a\0", &"x".repeat(256)] {
        assert_mentions(Slug::parse(text).unwrap_err(), &["one folder name"]);
    }
}

#[test]
fn a_first_lookup_in_a_crowd_finds_what_lies_inside_its_members() {
    let (_guard, root) = scratch();
    let plans = root.join("work").join(PLANS);
    for number in 0..100 {
        plant(plans.join(format!("job-{number}")), "session.json");
    }
    let nested = plant(plans.join("job-7/fix"), "session.json");
    let linked = plant(root.join("work/kept/renamed"), "session.json");
    symlink(&linked, plant(plans.join("shortcuts"), "README.md").join("alias")).unwrap();

    for (name, folder) in [("fix", nested), ("alias", linked), ("job-8", plans.join("job-8"))] {
        assert_eq!(layout(&root, "work").find_slug(&slug(name)).unwrap(), [folder]);
    }
}
