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
INSERT INTO "study_system_attributes" VALUES(2,1,'growml','{"format": 2, "id": "135cfa6cec924f5cbc73e1c685a67764", "data": "(in memory)", "fingerprint": "ae68e0a34312fcadf5ac24a14a2d47856693873fe77866d6627dc68454e81b2d", "validation_images": 9, "recipe": "fast", "max_params": 2000, "max_macs": null, "max_latency": null, "seed": 0, "image_size": 12, "strategies": [{"name": "splitlbi,gtlayers", "plugins": "splitlbi,gtlayers", "versions": {"splitlbi": "growml 0.4.0", "gtlayers": "growml 0.4.0"}, "arch": "fast:4,4", "settings": {"splitlbi.tau": 0.4, "splitlbi.J": 0.03, "splitlbi.nu": 100.0, "splitlbi.step": 0.125, "splitlbi.alpha": 0.01, "splitlbi.kappa": 1.0, "gtlayers.epsilon": 3.0}, "pinned": {}, "search": {"splitlbi.tau": {"low": 0.1, "high": 0.9, "log": false, "whole": false}, "splitlbi.J": {"low": 0.015, "high": 0.36, "log": true, "whole": false}, "splitlbi.nu": {"low": 5.0, "high": 500.0, "log": true, "whole": false}, "gtlayers.epsilon": {"low": 0.1, "high": 10.0, "log": true, "whole": false}}, "planned_epochs": 3.0, "shares_of": {"splitlbi.J": 3.0}, "sources": {}}], "trials": 2, "time": null, "trial_seconds": null, "workers": 1}');
INSERT INTO "study_system_attributes" VALUES(3,1,'dashboard:artifacts:1:d467d25c-dfc2-52eb-b0ea-ed54cea38c40','"{\"artifact_id\": \"d467d25c-dfc2-52eb-b0ea-ed54cea38c40\", \"filename\": \"model.zip\", \"mimetype\": \"application/zip\", \"encoding\": null}"');
INSERT INTO "study_system_attributes" VALUES(4,1,'dashboard:plot_data:pareto-fronts:0','"{\"data\":[{\"line\":{\"color\":\"#1F77B4\",\"shape\":\"hv\"},\"mode\":\"lines+markers\",\"name\":\"splitlbi,gtlayers\",\"text\":[\"trial 0: 4 | 6 6\"],\"x\":[483],\"y\":[0.3333333333333333],\"type\":\"scatter\"}],\"layout\":{\"height\":420,\"margin\":{\"b\":50,\"l\":85,\"r\":20,\"t\":60},\"showlegend\":true,\"template\":{\"data\":{\"scatter\":[{\"type\":\"scatter\"}]}},\"title\":{\"text\":\"Pareto front of each strategy\"},\"xaxis\":{\"dtick\":\"D2\",\"tickformat\":\"~s\",\"title\":{\"text\":\"Parameters\"},\"type\":\"log\"},\"yaxis\":{\"tickformat\":\".1%\",\"title\":{\"text\":\"Validation accuracy\"}}}}"');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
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
INSERT INTO "trial_params" VALUES(2,1,'splitlbi.J',0.03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.015, "high": 0.36, "log": true}}');
INSERT INTO "trial_params" VALUES(3,1,'splitlbi.nu',100.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 5.0, "high": 500.0, "log": true}}');
INSERT INTO "trial_params" VALUES(4,1,'gtlayers.epsilon',3.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 10.0, "log": true}}');
INSERT INTO "trial_params" VALUES(5,2,'splitlbi.tau',5.39050803141859824485e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 0.9, "log": false}}');
INSERT INTO "trial_params" VALUES(6,2,'splitlbi.J',1.45614177844303055442e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.015, "high": 0.36, "log": true}}');
INSERT INTO "trial_params" VALUES(7,2,'splitlbi.nu',80.2595566679381,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 5.0, "high": 500.0, "log": true}}');
INSERT INTO "trial_params" VALUES(8,2,'gtlayers.epsilon',1.22960711073257122905e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.1, "high": 10.0, "log": true}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'growml','{"strategy": "splitlbi,gtlayers", "settings": {"splitlbi.tau": 0.4, "splitlbi.J": 0.03, "splitlbi.nu": 100.0, "splitlbi.step": 0.125, "splitlbi.alpha": 0.01, "splitlbi.kappa": 1.0, "gtlayers.epsilon": 3.0}, "val_accuracy": 0.3333333333333333, "params": 483, "widths": [[[4], [6, 6]]], "seconds": 0.08858168799997657, "midway": null, "reason": null}');
INSERT INTO "trial_system_attributes" VALUES(2,1,'artifacts:47451cd0-f832-53af-8b13-1426af5a7502','"{\"artifact_id\": \"47451cd0-f832-53af-8b13-1426af5a7502\", \"filename\": \"growth.svg\", \"mimetype\": \"image/svg+xml\", \"encoding\": null}"');
INSERT INTO "trial_system_attributes" VALUES(3,2,'growml','{"strategy": "splitlbi,gtlayers", "settings": {"splitlbi.tau": 0.5390508031418598, "splitlbi.J": 0.14561417784430306, "splitlbi.nu": 80.2595566679381, "splitlbi.step": 0.125, "splitlbi.alpha": 0.01, "splitlbi.kappa": 1.0, "gtlayers.epsilon": 1.2296071107325712}, "val_accuracy": 0.3333333333333333, "params": 483, "widths": [[[4], [6, 6]]], "seconds": 0.05988823300003787, "midway": null, "reason": null}');
INSERT INTO "trial_system_attributes" VALUES(4,2,'artifacts:328567f8-1f9a-5b47-8391-cb9afd92e56b','"{\"artifact_id\": \"328567f8-1f9a-5b47-8391-cb9afd92e56b\", \"filename\": \"growth.svg\", \"mimetype\": \"image/svg+xml\", \"encoding\": null}"');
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
INSERT INTO "trial_user_attributes" VALUES(2,1,'architecture','"4 | 6 6"');
INSERT INTO "trial_user_attributes" VALUES(3,2,'strategy','"splitlbi,gtlayers"');
INSERT INTO "trial_user_attributes" VALUES(4,2,'architecture','"4 | 6 6"');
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
INSERT INTO "trial_values" VALUES(1,1,0,3.33333333333333314829e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,1,1,483.0,'FINITE');
INSERT INTO "trial_values" VALUES(3,2,0,3.33333333333333314829e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,2,1,483.0,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-05 17:54:53.998392','2027-01-05 17:54:54.189464');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-05 17:54:54.327631','2027-01-05 17:54:54.442954');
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
