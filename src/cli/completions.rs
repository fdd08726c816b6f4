//! `revroll completions`.

use clap::CommandFactory;

use super::{Answer, Cli, output};

/// Print a shell completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(revroll completions bash)
  revroll completions zsh > \"${fpath[1]}/_revroll\"
  revroll completions fish > ~/.config/fish/completions/revroll.fish")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn run(args: &CompletionsArgs) -> anyhow::Result<Answer> {
    let mut script: Vec<u8> = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "revroll", &mut script);
    output::out(String::from_utf8(script)?)?;
    Ok(Answer::Yes)
}
