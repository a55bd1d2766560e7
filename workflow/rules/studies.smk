for study in pipeline.config.studies:

    rule:
        name:
            study
        input:
            lambda _, study=study: session.study_targets(study),


rule every_study:
    """The default studies and all the others."""
    input:
        lambda _: session.study_targets(*pipeline.config.studies),


rule peers:
    """Only the methods in R, whose answers outlast any edit to the estimators."""
    input:
        lambda _: targets.peers(),
