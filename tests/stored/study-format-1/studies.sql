BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'stored');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',1,1);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["val_accuracy", "params"]');
INSERT INTO "study_system_attributes" VALUES(2,1,'dashboard:artifacts:1:8ebbd890-e611-59c5-ae39-8c3ff386eb10','"{\"artifact_id\": \"8ebbd890-e611-59c5-ae39-8c3ff386eb10\", \"filename\": \"model.zip\", \"mimetype\": \"application/zip\", \"encoding\": null}"');
INSERT INTO "study_system_attributes" VALUES(3,1,'dashboard:plot_data:pareto-fronts:0','"{\"data\":[{\"line\":{\"color\":\"#1F77B4\",\"shape\":\"hv\"},\"mode\":\"lines+markers\",\"name\":\"splitlbi,gtlayers\",\"text\":[\"trial 0: 4 | 6 6\"],\"x\":[977],\"y\":[0.2222222222222222],\"type\":\"scatter\"}],\"layout\":{\"height\":420,\"margin\":{\"b\":50,\"l\":70,\"r\":20,\"t\":60},\"showlegend\":true,\"template\":{\"data\":{\"scatter\":[{\"type\":\"scatter\"}]}},\"title\":{\"text\":\"Pareto front of each strategy\"},\"xaxis\":{\"title\":{\"text\":\"Parameters\"},\"type\":\"log\"},\"yaxis\":{\"tickformat\":\".1%\",\"title\":{\"text\":\"Validation accuracy\"}}}}"');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'growml','{"format": 1, "id": "1ecc36f5f2b44c26b0bc8f3db06dba0b", "data": "(arrays)", "fingerprint": "f6a1f8c1a5e4a0c05e14889936ebe1d8abf76bd771ebf3a399eebadb1fddb6dc", "validation_images": 9, "recipe": "fast", "max_params": 2000, "seed": 0, "image_size": null, "strategies": [{"name": "splitlbi,gtlayers", "plugins": "splitlbi,gtlayers", "versions": {"splitlbi": "growml 0.1.0", "gtlayers": "growml 0.1.0"}, "arch": "fast:4,4", "settings": {"splitlbi.tau": 0.4, "splitlbi.J": 0.06, "splitlbi.nu": 100.0, "splitlbi.step": 0.33, "splitlbi.alpha": 0.01, "splitlbi.kappa": 1.0, "gtlayers.epsilon": 1.5}, "pinned": {}, "search": {"splitlbi.tau": {"low": 0.1, "high": 0.9, "log": false, "whole": false}, "splitlbi.J": {"low": 0.03, "high": 0.36, "log": true, "whole": false}, "splitlbi.nu": {"low": 5.0, "high": 500.0, "log": true, "whole": false}, "gtlayers.epsilon": {"low": 0.1, "high": 5.0, "log": true, "whole": false}}, "planned_epochs": 3.0, "shares_of": {"splitlbi.J": 3.0}}], "trials": 2, "time": null, "trial_seconds": null, "workers": 1}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'splitlbi.tau',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 0.9, "log": false}}');
INSERT INTO "trial_params" VALUES(2,1,'splitlbi.J',0.06,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.03, "high": 0.36, "log": true}}');
INSERT INTO "trial_params" VALUES(3,1,'splitlbi.nu',100.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 5.0, "high": 500.0, "log": true}}');
INSERT INTO "trial_params" VALUES(4,1,'gtlayers.epsilon',1.5,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 5.0, "log": true}}');
INSERT INTO "trial_params" VALUES(5,2,'splitlbi.tau',5.39050803141859824485e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 0.9, "log": false}}');
INSERT INTO "trial_params" VALUES(6,2,'splitlbi.J',1.77394522707556429041e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.03, "high": 0.36, "log": true}}');
INSERT INTO "trial_params" VALUES(7,2,'splitlbi.nu',80.2595566679381,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 5.0, "high": 500.0, "log": true}}');
INSERT INTO "trial_params" VALUES(8,2,'gtlayers.epsilon',0.842830384509871,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 5.0, "log": true}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'artifacts:055d596c-315e-52d2-843f-8f46f7d1ee52','"{\"artifact_id\": \"055d596c-315e-52d2-843f-8f46f7d1ee52\", \"filename\": \"growth.svg\", \"mimetype\": \"image/svg+xml\", \"encoding\": null}"');
INSERT INTO "trial_system_attributes" VALUES(2,2,'artifacts:354c29db-f9bb-5837-807e-f5ed1f2e6fe3','"{\"artifact_id\": \"354c29db-f9bb-5837-807e-f5ed1f2e6fe3\", \"filename\": \"growth.svg\", \"mimetype\": \"image/svg+xml\", \"encoding\": null}"');
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'strategy','"splitlbi,gtlayers"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'growml','{"strategy": "splitlbi,gtlayers", "settings": {"splitlbi.tau": 0.4, "splitlbi.J": 0.06, "splitlbi.nu": 100.0, "splitlbi.step": 0.33, "splitlbi.alpha": 0.01, "splitlbi.kappa": 1.0, "gtlayers.epsilon": 1.5}, "val_accuracy": 0.2222222222222222, "params": 977, "widths": [[[4], [6, 6]]], "seconds": 0.04722627199953422, "midway": null, "reason": null}');
INSERT INTO "trial_user_attributes" VALUES(3,1,'architecture','"4 | 6 6"');
INSERT INTO "trial_user_attributes" VALUES(4,2,'strategy','"splitlbi,gtlayers"');
INSERT INTO "trial_user_attributes" VALUES(5,2,'growml','{"strategy": "splitlbi,gtlayers", "settings": {"splitlbi.tau": 0.5390508031418598, "splitlbi.J": 0.17739452270755643, "splitlbi.nu": 80.2595566679381, "splitlbi.step": 0.33, "splitlbi.alpha": 0.01, "splitlbi.kappa": 1.0, "gtlayers.epsilon": 0.842830384509871}, "val_accuracy": 0.2222222222222222, "params": 977, "widths": [[[4], [6, 6]]], "seconds": 0.04217966299984255, "midway": null, "reason": null}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'architecture','"4 | 6 6"');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,2.22222222222222209886e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,1,1,977.0,'FINITE');
INSERT INTO "trial_values" VALUES(3,2,0,2.22222222222222209886e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,2,1,977.0,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-04 12:38:24.728811','2027-01-04 12:38:24.809677');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-04 12:38:24.854779','2027-01-04 12:38:24.915632');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
