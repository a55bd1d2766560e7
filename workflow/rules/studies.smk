for study in pipeline.config.studies:

    rule:
        name:
            study
        input:
            lambda _, study=study: session.study_targets(study),
